//! Patterns for grants, which let calls like one through. They are judged as allow rules are, so they answer only what no
//! rule decides, and a call needs one for each such operation.
//!
//! No pattern is offered for a bare interpreter, a wrapper such as `sudo`, `localhost` or an unreadable call. A `run`
//! pattern covers only commands that stay in the workspace and name no URL. A wildcard does not reach the files that
//! `preset:workspace` leaves out. `read` and `host` patterns cover only the tool that asked.

use std::{collections::BTreeSet, fmt, str::FromStr, sync::LazyLock};

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::{
    ActivePolicy, Effect,
    file::Preset,
    judge::Reading,
    matcher::{CommandPattern, CommandPatterns, ComparedPath, Fit, HostPattern, PathPattern, SPECIAL, Side},
    matches::Source,
};
use crate::{
    call::Call,
    detect::mask_sensitive,
    operation::{Access, Action, Command, Folders, Host, Operation, Path, Word, wild},
    text::quoted,
};

/// A call that needs more patterns than this is offered none.
pub const MOST_PATTERNS: usize = 16;
const LONGEST_PATTERN: usize = 1024;

/// The files that run by themselves later, as `preset:workspace` lists them. No wildcard in a grant reaches these.
pub static PROTECTED_FILES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let preset = Preset::named("workspace").ok().and_then(|preset| preset.text.parse::<toml::Table>().ok());
    let list = || preset?.get("rule")?.get(0)?.get("unless")?.get("write")?.clone().try_into().ok();
    list().unwrap_or_else(|| vec!["/**".into()])
});
static PROTECTED: LazyLock<Vec<PathPattern>> = LazyLock::new(|| {
    PROTECTED_FILES.iter().flat_map(|text| PathPattern::parse(text, Side::Strict)).flatten().collect()
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum PatternKind {
    Run,
    RunExact,
    Write,
    Delete,
    Read,
    Host,
}

/// A kind and a text, written as in `run npm test` or `write ./src/**`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern {
    pub kind: PatternKind,
    pub text: String,
}

impl Pattern {
    /// What a read or a contact does depends on the tool, so its grant holds for that tool alone.
    pub fn needs_tool(&self) -> bool {
        matches!(self.kind, PatternKind::Read | PatternKind::Host)
    }

    /// Returns true if the files that run by themselves later are left out of it.
    pub fn has_exceptions(&self) -> bool {
        matches!(self.kind, PatternKind::Write | PatternKind::Delete) && self.text.contains(SPECIAL)
    }

    /// Refuses a pattern that does not compile, or that would let anything run.
    pub fn check(&self) -> Result<(), String> {
        let refuse = |why: &str| Err(format!("{} cannot be granted: {why}", quoted(&self.to_string())));
        if self.text.len() > LONGEST_PATTERN || mask_sensitive(&self.text) != self.text || wild::is_reserved(&self.text)
        {
            return refuse("it is too long, or holds a secret");
        }
        if let Err(why) = self.compile() {
            return refuse(&why);
        }
        if !matches!(self.kind, PatternKind::Run | PatternKind::RunExact) {
            return Ok(());
        }
        // Only the words before the first wildcard or choice say what runs.
        let is_plain = |word: &&str| !word.contains(SPECIAL) && !word.contains('|');
        let words: Vec<_> = self.text.split_whitespace().take_while(is_plain).map(Word::from).collect();
        if words.is_empty() || Command::suspected(&words).runs_anything() {
            return refuse("it would let any command run; name one program, and the script or command that it runs");
        }
        Ok(())
    }

    fn compile(&self) -> Result<Matcher, String> {
        let run = |is_exact| CommandPattern::parse(&self.text, Side::Permissive, is_exact);
        let paths = |access| {
            Ok(Matcher::Paths(access, PathPattern::parse(&self.text, Side::Permissive)?, self.has_exceptions()))
        };
        match self.kind {
            PatternKind::Run => Ok(Matcher::Run(CommandPatterns::new(vec![run(false)?]), false)),
            PatternKind::RunExact => Ok(Matcher::Run(CommandPatterns::new(vec![run(true)?]), true)),
            PatternKind::Write => paths(Access::Write),
            PatternKind::Delete => paths(Access::Delete),
            PatternKind::Read => paths(Access::Read),
            PatternKind::Host => HostPattern::parse(&self.text).map(Matcher::Host).map_err(|why| why.to_string()),
        }
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(line: &str) -> Result<Self, String> {
        let (kind, text) = line.trim().split_once(char::is_whitespace).unwrap_or_default();
        let kind = kind.parse().map_err(|_| {
            format!(
                "{} is no pattern; start with run, run-exact, write, delete, read or host, as in `run npm test`",
                quoted(line)
            )
        })?;
        let is_command = matches!(kind, PatternKind::Run | PatternKind::RunExact);
        Ok(Self {
            kind,
            text: if is_command { Vec::from_iter(text.split_whitespace()).join(" ") } else { text.trim().into() },
        })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.text)
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(line: String) -> Result<Self, String> {
        line.parse()
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.to_string()
    }
}

enum Matcher {
    /// The flag says that the pattern names every word.
    Run(CommandPatterns, bool),
    /// The flag says that protected files are left out.
    Paths(Access, Vec<PathPattern>, bool),
    Host(HostPattern),
}

impl Matcher {
    fn allows(&self, operation: &Operation, folders: &Folders) -> bool {
        match (self, &operation.action) {
            (Self::Run(patterns, is_exact), Action::Run(command)) => {
                // A URL, or a path after a colon as in `html:/etc`, may send the command out of the workspace.
                let leads_out = |word: &Word| {
                    !word.text.contains(' ') && [":/", ":~", ":.."].iter().any(|it| word.text.contains(it))
                };
                patterns.fit(command, folders, true) == Fit::Yes
                    && (*is_exact || !command.words.iter().any(leads_out))
                    && command.places(folders).iter().all(|place| place.below(&folders.workspace).is_some())
            }
            (Self::Paths(own, patterns, has_exceptions), Action::File(access, path)) => {
                // What may be written may also be copied.
                let is_copied = (*own, *access) == (Access::Write, Access::Read) && operation.is_of_file_command;
                let compared = ComparedPath::new(path, *access, folders, Side::Permissive);
                (own == access || is_copied)
                    && PathPattern::any_fit(patterns, &compared) == Fit::Yes
                    && !(*has_exceptions && !is_copied && is_protected(path, *access, folders))
            }
            (Self::Host(pattern), Action::Contact(host)) => pattern.fit(host, Side::Permissive) == Fit::Yes,
            _ => false,
        }
    }
}

fn is_protected(path: &Path, access: Access, folders: &Folders) -> bool {
    PathPattern::any_fit(&PROTECTED, &ComparedPath::new(path, access, folders, Side::Strict)) != Fit::No
}

impl ActivePolicy {
    /// Returns the narrowest patterns that would have let the call through, or none if no patterns can.
    pub fn similar(&self, call: &Call) -> Vec<Pattern> {
        let offers = self.policy.read(call, self.situation(), |reading| {
            let folders = &reading.context.folders;
            let (mut offers, mut matchers) = (BTreeSet::new(), Vec::<Matcher>::new());
            let mut open = self.undecided(reading)?;
            // A runner has the pattern of its command, and a file that is copied may have that of one that is written.
            let comes_last = |it: &Operation| {
                it.command().map_or(matches!(it.action, Action::File(Access::Read, _)), Command::is_runner)
            };
            open.sort_by_key(|(operation, _)| comes_last(operation));
            for (operation, _) in open {
                if !matchers.iter().any(|matcher| matcher.allows(operation, folders)) {
                    let offer =
                        offer(operation, reading).filter(|it| it.check().is_ok() && offers.len() < MOST_PATTERNS)?;
                    matchers.push(offer.compile().ok().filter(|matcher| matcher.allows(operation, folders))?);
                    offers.insert(offer);
                }
            }
            Some(offers)
        });
        offers.into_iter().flatten().collect()
    }

    /// Returns the positions of the patterns that together let the call through, if they do. Each comes with the folder
    /// that `./` means in it.
    pub fn covering(&self, call: &Call, patterns: &[(&Pattern, &str)]) -> Option<BTreeSet<usize>> {
        self.policy.read(call, self.situation(), |reading| {
            let own = &reading.context.folders;
            let compile = |(pattern, workspace): &(&Pattern, &str)| {
                let workspace = if workspace.is_empty() { own.workspace.clone() } else { own.named(workspace) };
                Some((pattern.compile().ok()?, Folders { workspace, ..own.clone() }))
            };
            let matchers: Vec<_> = patterns.iter().map(compile).collect();
            let allowing = |operation: &Operation| {
                matchers
                    .iter()
                    .position(|it| it.as_ref().is_some_and(|(matcher, folders)| matcher.allows(operation, folders)))
            };
            let open = self.undecided(reading).filter(|open| !open.is_empty())?;
            open.into_iter().map(|(operation, command)| allowing(operation).or_else(|| allowing(command?))).collect()
        })
    }

    /// Returns the operations that ask only because no rule decides them, each with its file command if it has one.
    /// Returns `None` if anything else stops the call.
    fn undecided<'a>(&self, reading: &'a Reading) -> Option<Vec<(&'a Operation, Option<&'a Operation>)>> {
        let mut open = Vec::new();
        for found in self.policy.matches(reading, false).iter().filter(|found| found.effect != Effect::Allow) {
            let position =
                found.operation.filter(|_| matches!(found.source, Source::Tier) && found.effect == Effect::Ask)?;
            let (before, [operation, ..]) = reading.operations.split_at_checked(position)? else { return None };
            // The far ends of links come after all commands, and belong to none of them.
            let mut own = before.iter().rev().skip_while(|it| it.command().is_none());
            let command = own.next().filter(|_| operation.is_of_file_command && reading.context.call.links.is_empty());
            open.push((operation, command));
        }
        Some(open)
    }
}

fn offer(operation: &Operation, reading: &Reading) -> Option<Pattern> {
    let (kind, text) = match &operation.action {
        Action::Run(command) => {
            let wrapped = || {
                reading
                    .operations
                    .iter()
                    .filter_map(Operation::command)
                    .find(|it| it.wrappers().any(|own| std::ptr::eq(own, &**command)))
            };
            let likeness = if command.is_runner() { wrapped()?.likeness() } else { command.likeness() }?;
            let is_plain = |word: &String| !word.contains(SPECIAL) && !word.contains(['|', ' ']) && !word.is_empty();
            likeness.words.iter().all(is_plain).then_some(())?;
            (if likeness.is_exact { PatternKind::RunExact } else { PatternKind::Run }, likeness.words.join(" "))
        }
        Action::File(Access::Read, path) => {
            (PatternKind::Read, folder_glob(path, Access::Read, &reading.context.folders)?)
        }
        Action::File(Access::Write, path) => {
            (PatternKind::Write, folder_glob(path, Access::Write, &reading.context.folders)?)
        }
        Action::File(Access::Delete, path) => {
            (PatternKind::Delete, folder_glob(path, Access::Delete, &reading.context.folders)?)
        }
        // A pattern has no port, and each port of this machine is another service.
        Action::Contact(Host::Address(address)) if address.is_loopback() || address.is_unspecified() => return None,
        Action::Contact(Host::Name(name)) if name.rsplit('.').next() == Some("localhost") => return None,
        Action::Contact(host) if *host != Host::Unknown => (PatternKind::Host, host.to_string()),
        _ => return None,
    };
    Some(Pattern { kind, text })
}

/// Returns a glob over the file's folder. A file that is protected, or that lies in the home or near the root, stands alone.
fn folder_glob(path: &Path, access: Access, folders: &Folders) -> Option<String> {
    let (anchor, rest) = match (path.below(&folders.workspace), path.below(&folders.home)) {
        (Some(rest), _) if folders.workspace != folders.home => (".", rest),
        (_, Some(rest)) => ("~", rest),
        _ => ("", path.text()),
    };
    let (folder, name) = rest.rsplit_once('/').filter(|_| !path.may_be_anywhere())?;
    let is_shared = anchor != "."
        && (folder.is_empty() || (anchor.is_empty() && folder != "/tmp" && folder.matches('/').count() < 2));
    let last = match anchor {
        _ if is_shared || (access != Access::Read && is_protected(path, access, folders)) => name,
        "." if !folder.is_empty() => "**",
        _ => "*",
    };
    let is_plain = |text: &str| wild::is_known(text) && !text.contains(SPECIAL);
    let folder = folder.replace('[', "\\[").replace(']', "\\]");
    (is_plain(&folder.replace(['\\', '[', ']'], "")) && (last != name || is_plain(name)))
        .then(|| format!("{anchor}{folder}/{last}"))
}
