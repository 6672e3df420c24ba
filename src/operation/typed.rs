//! Reads a call's typed arguments into operations. An argument that has the wrong type, or that is needed and absent,
//! makes the call unreadable.

use percent_encoding::percent_decode_str;
use serde_json::Value;
use strum::{Display, EnumString, VariantNames};

use super::{
    Access, Action, Certainty, Folders, Limits, Operation, Operations, Path,
    host::{self, Host, Target},
    patch,
    required_text::required_texts,
    search::{Search, Traversal},
    shell, sql,
    wild::{self, UNKNOWN},
};
use crate::{
    call::{ArgumentPath, Arguments, Found},
    text::quoted,
};

/// A tool may decode a path once when it checks it, and once more when it opens it.
const MOST_DECODINGS: usize = 2;

/// The modes in which Claude Code's `Grep` prints no line of a file.
const NAMES_ONLY: [&str; 2] = ["files_with_matches", "count"];

/// What an argument holds, as `[tools]` declares it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum ArgumentKind {
    Shell,
    Shlex,
    Read,
    Search,
    Write,
    Delete,
    Url,
    Sql,
    Patch,
    Cwd,
    Env,
    Filter,
    FileType,
    Hidden,
    Mode,
    Pattern,
    /// Words for people, which are no part of the call's identity.
    Note,
    /// A number, which may come as decimal text.
    Number,
}

impl ArgumentKind {
    /// Returns true if what it names depends on the call's folders.
    pub fn uses_folders(self) -> bool {
        !matches!(self, Self::Url | Self::Sql | Self::Note | Self::Number)
    }

    /// Returns true if it only changes what the other arguments mean. Such an argument is read first.
    fn is_setting(self) -> bool {
        matches!(
            self,
            Self::Cwd | Self::Env | Self::Filter | Self::FileType | Self::Hidden | Self::Mode | Self::Pattern
        )
    }

    /// Returns true if a call needs one such argument. What a tool reads does not show what else it does.
    fn is_action(self) -> bool {
        !self.is_setting() && !matches!(self, Self::Read | Self::Search)
    }
}

/// An argument whose kind the policy declares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypedArgument {
    pub path: ArgumentPath,
    pub kind: ArgumentKind,
}

/// `typed` says of each argument how certain its kind is. At least one of the operations is `Certainty::Own`.
pub fn read_call(
    arguments: &Arguments,
    typed: &[(&TypedArgument, Certainty)],
    folders: &Folders,
    limits: Limits,
) -> Vec<Operation> {
    let mut reader = Reader {
        operations: Operations::new(),
        folders,
        cwd: None,
        environment: Vec::new(),
        search: Search::default(),
        has_mode: typed.iter().any(|(it, certainty)| it.kind == ArgumentKind::Mode && *certainty == Certainty::Own),
        reads_ignored: false,
        patterns: Vec::new(),
        has_searched: false,
        limits,
    };
    let actions =
        || typed.iter().filter(|(argument, certainty)| *certainty == Certainty::Own && argument.kind.is_action());
    let acts = actions().next().is_some();
    let mut is_present = false;
    let settings = typed.iter().filter(|(argument, _)| argument.kind.is_setting());
    for (argument, certainty) in settings.chain(typed.iter().filter(|(argument, _)| !argument.kind.is_setting())) {
        let is_also = |kind| {
            typed.iter().any(|(other, other_certainty)| {
                other.kind == kind && other.path == argument.path && other_certainty <= certainty
            })
        };
        if argument.kind == ArgumentKind::Shell && is_also(ArgumentKind::Shlex) {
            continue;
        }
        // A file that is moved is read on the way, and the allow to move it covers that.
        let is_moved =
            matches!(argument.kind, ArgumentKind::Read | ArgumentKind::Search) && is_also(ArgumentKind::Delete);
        reader.operations.most_certain = if is_moved { Certainty::Implied } else { *certainty };
        argument.path.visit(arguments, &mut |found| match found {
            Found::Value { value: Value::Null, .. } | Found::Absent | Found::OnlyInOtherCase | Found::Nothing => {}
            Found::Value { value, exact } => {
                let counts =
                    exact && *certainty == Certainty::Own && value.as_array().is_none_or(|list| !list.is_empty());
                is_present |= counts && !argument.kind.is_setting() && (argument.kind.is_action() || !acts);
                reader.has_searched |= counts && argument.kind == ArgumentKind::Search;
                reader.value(argument, value, exact && *certainty == Certainty::Own);
            }
            Found::Blocked => reader.wrong_type(argument),
        });
    }
    reader.operations.most_certain = Certainty::Own;
    if !reader.has_searched && typed.iter().any(|(argument, _)| argument.kind == ArgumentKind::Search) {
        // A search with no folder starts where the tool runs.
        let folder = reader.cwd().clone();
        let first = reader.operations.all.len();
        reader.search.add_below(&folder, folders, Certainty::Implied, &mut reader.operations);
        reader.set_traversal(first);
    }
    let mut operations = reader.operations;
    if !is_present && acts {
        let mut names: Vec<_> = actions().map(|(argument, _)| format!("`{}`", argument.path)).collect();
        names.dedup();
        operations.unreadable(format!("it has no argument {}", names.join(" or ")));
    } else if !is_present || !operations.all.iter().any(|operation| operation.certainty == Certainty::Own) {
        operations.all.push(Operation::new(Action::Call, Certainty::Own));
    }
    operations.all
}

/// Returns the text as it is, and what a tool makes of it that drops a leading `@` or decodes `%2e`, as Gemini CLI
/// does.
fn spellings(text: &str) -> Vec<String> {
    let mut spellings = vec![text.to_owned()];
    if let Some(rest) = text.strip_prefix('@').filter(|rest| !rest.is_empty()) {
        spellings.push(rest.to_owned());
        // The slashes after the `@` may be dropped with it.
        spellings.extend(rest.strip_prefix('/').map(|rest| rest.trim_start_matches('/').to_owned()));
    }
    if text.contains('%') {
        let decode = |text: &String| Some(percent_decode_str(text).decode_utf8().ok()?.into_owned());
        for _ in 0..MOST_DECODINGS {
            let new: Vec<_> = spellings.iter().filter_map(decode).filter(|it| !spellings.contains(it)).collect();
            spellings.extend(new);
        }
    }
    spellings
}

struct Reader<'a> {
    operations: Operations,
    folders: &'a Folders,
    /// This comes from a `cwd` argument.
    cwd: Option<Path>,
    /// This comes from an `env` argument.
    environment: Vec<(String, String)>,
    /// This comes from `filter`, `filetype`, `hidden` and `mode` arguments.
    search: Search,
    /// A tool with a `mode` argument searches as ripgrep does, unless a `hidden` argument is on.
    has_mode: bool,
    reads_ignored: bool,
    patterns: Vec<String>,
    has_searched: bool,
    limits: Limits,
}

impl Reader<'_> {
    fn cwd(&self) -> &Path {
        self.cwd.as_ref().unwrap_or(&self.folders.cwd)
    }

    fn value(&mut self, argument: &TypedArgument, value: &Value, is_certain: bool) {
        match argument.kind {
            ArgumentKind::Env => self.variables(argument, value),
            ArgumentKind::Hidden | ArgumentKind::Mode => {
                let is_on = *value != Value::Bool(false) && !NAMES_ONLY.iter().any(|mode| value == mode);
                self.search.reads_hidden |= is_on;
                self.reads_ignored |= is_on && argument.kind == ArgumentKind::Hidden;
            }
            ArgumentKind::Pattern => {
                self.patterns.push(value.as_str().filter(|_| is_certain).unwrap_or_default().to_owned());
            }
            _ => self.texts(argument, value, is_certain),
        }
    }

    fn variables(&mut self, argument: &TypedArgument, value: &Value) {
        let Some(variables) = value.as_object() else {
            return self.operations.unreadable(format!("`{}` is not a table of variables", argument.path));
        };
        for (name, value) in variables {
            self.environment.push((name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned)));
        }
    }

    fn texts(&mut self, argument: &TypedArgument, value: &Value, is_certain: bool) {
        let texts = match value {
            Value::Array(items) => items.iter().map(Value::as_str).collect(),
            _ => value.as_str().map(|text| vec![text]),
        };
        let Some(texts) = texts else { return self.wrong_type(argument) };
        let is_command = matches!(argument.kind, ArgumentKind::Shell | ArgumentKind::Shlex);
        let is_bounded = is_command || argument.kind == ArgumentKind::Sql;
        let variables = self.environment.iter().filter(|_| is_command).map(|(name, value)| name.len() + value.len());
        if is_bounded && texts.iter().map(|text| text.len()).chain(variables).sum::<usize>() > self.limits.bytes {
            let limit = bytesize::ByteSize(self.limits.bytes as u64);
            return self.operations.unreadable(format!("it is longer than the limit of {limit} (--max-command-size)"));
        }
        if is_command {
            let source = match value {
                Value::String(line) if argument.kind == ArgumentKind::Shlex => shell::Source::Shlex(line),
                Value::String(script) => shell::Source::Script(script),
                _ => shell::Source::Argv(&texts),
            };
            let cwd = self.cwd.as_ref().unwrap_or(&self.folders.cwd);
            let start =
                shell::Start { cwd, environment: &self.environment, folders: self.folders, limits: self.limits };
            return shell::read(source, &start, &mut self.operations);
        }
        for text in texts {
            match argument.kind {
                ArgumentKind::Url => [text].into_iter().chain(host::further_urls(text)).for_each(|url| self.url(url)),
                ArgumentKind::Sql => sql::read(text, self.limits, &mut self.operations),
                ArgumentKind::Patch => self.patch(text),
                ArgumentKind::Filter => self.filter(text, is_certain),
                ArgumentKind::FileType if text.is_empty() => {}
                ArgumentKind::FileType if is_certain => self.search.file_type(text),
                ArgumentKind::FileType => self.search.open_filter(),
                kind => spellings(text).iter().for_each(|text| self.named_path(kind, text, is_certain)),
            }
        }
    }

    fn named_path(&mut self, kind: ArgumentKind, text: &str, is_certain: bool) {
        match kind {
            ArgumentKind::Write => self.file(Access::Write, text, Certainty::Own),
            ArgumentKind::Delete => self.file(Access::Delete, text, Certainty::Own),
            ArgumentKind::Cwd => self.folder(text, is_certain),
            _ => self.read(text, kind == ArgumentKind::Search),
        }
    }

    /// A tool may take the text for a list of globs, with spaces or commas between them.
    fn filter(&mut self, text: &str, is_certain: bool) {
        if wild::is_reserved(text) || !is_certain {
            self.search.open_filter();
        }
        for word in text.split_whitespace() {
            let globs = if word.contains('{') { vec![word] } else { word.split(',').collect() };
            globs.into_iter().filter(|glob| !glob.is_empty()).for_each(|glob| self.search.filter(glob));
        }
    }

    fn wrong_type(&mut self, argument: &TypedArgument) {
        self.operations.unreadable(format!("`{}` is not text or a list of texts", argument.path));
    }

    fn folder(&mut self, text: &str, is_certain: bool) {
        let earlier = self.cwd.take();
        let folder = self.path(text);
        // A loosely known tool shows its operations only to strict rules, so its folder can be taken as given.
        let is_settled = (is_certain || self.operations.most_certain != Certainty::Own || folder == self.folders.cwd)
            && earlier.is_none_or(|earlier| earlier == folder);
        self.cwd = Some(if is_settled { folder } else { Path::unknown() });
    }

    /// Tools differ in what they trim and expand, and what depends on that cannot be told.
    fn path(&mut self, text: &str) -> Path {
        let is_odd =
            text.trim() != text || text.contains(|c: char| c == '\\' || c.is_control()) || text.contains("://");
        let is_url = text.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("file:"));
        if is_odd || is_url || wild::is_reserved(text) {
            self.operations.unreadable(format!("tools would not agree on the path {}", quoted(text)));
        }
        let mut text = text.trim().replace('\\', "/");
        if let Some(rest) = ["$HOME/", "${HOME}/"].iter().find_map(|home| text.strip_prefix(home)) {
            text = format!("~/{rest}");
        } else if text.strip_prefix('$').is_some_and(|rest| rest.starts_with(|c: char| c == '{' || c.is_uppercase())) {
            text = UNKNOWN.into();
        } else if text.contains(['*', '?']) {
            text = wild::of_pattern(&text);
        }
        self.folders.resolve(self.cwd(), &text, true)
    }

    fn file(&mut self, access: Access, text: &str, certainty: Certainty) {
        let path = self.path(text);
        self.operations.add(Action::File(access, path), certainty);
    }

    /// A search tool may take the text for a glob, where another reads a file such as `[id].tsx`.
    fn read(&mut self, text: &str, is_search: bool) {
        let mut paths = vec![(self.path(text), Certainty::Own)];
        if text.contains(['{', '[']) {
            for choice in wild::choices(text).unwrap_or_else(|| vec![UNKNOWN.into()]) {
                let choice = if choice.contains(['*', '?']) { wild::of_pattern(&choice) } else { choice };
                paths.push((self.folders.resolve(self.cwd(), &choice, true), Certainty::Suspected));
            }
        }
        let first = self.operations.all.len();
        for (path, certainty) in paths {
            self.operations.add(Action::File(Access::Read, path.clone()), certainty);
            if is_search {
                self.search.add_below(&path, self.folders, certainty.max(Certainty::Implied), &mut self.operations);
            }
        }
        self.set_traversal(first);
    }

    fn set_traversal(&mut self, first: usize) {
        let is_like_ripgrep = self.has_mode && !self.reads_ignored;
        self.operations.set_traversal(first, || Traversal {
            texts: required_texts(self.patterns.iter().map(String::as_str)),
            shows_contents: self.search.reads_hidden,
            follows_links: !is_like_ripgrep,
            skips_hidden: false,
            skips_ignored: is_like_ripgrep && !self.search.has_filter(),
        });
    }

    fn url(&mut self, text: &str) {
        let (target, certainty) = match Target::of_url(text) {
            Ok(target) => (target, Certainty::Own),
            Err(why) => {
                self.operations.unreadable(format!("{} is no clear address: {why}", quoted(text)));
                (Target::of_loose_url(text.trim()), Certainty::Implied)
            }
        };
        let action = match target {
            Target::Host(host) if certainty == Certainty::Own && !host::has_network_scheme(text) => {
                self.operations.add(Action::Contact(host), Certainty::Implied);
                Action::Contact(Host::Unknown)
            }
            Target::Host(host) => Action::Contact(host),
            Target::File(path) => Action::File(Access::Read, self.folders.cwd.join(&path)),
        };
        self.operations.add(action, certainty);
    }

    fn patch(&mut self, text: &str) {
        match patch::changes(text) {
            Ok(changes) => changes.iter().for_each(|change| self.file(change.access, change.name, change.certainty)),
            Err(why) => self.operations.unreadable(format!("the patch is not clear: {why}")),
        }
    }
}
