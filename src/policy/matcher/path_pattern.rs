//! `read`, `write` and `delete`: matches globs over paths. A strict pattern ignores letter case, and also matches where
//! a path with holes may lead. A permissive one matches only if every such path does.

use std::{borrow::Cow, ops::RangeInclusive};

use smallvec::SmallVec;

use super::{
    Fit, Glob, RequiredText, Side,
    glob::SPECIAL,
    wildcard::{Element, Progress, Wildcard, expand_braces},
};
use crate::{
    operation::{
        Access, Folders, Path,
        wild::{self, DEEP, HOME, NAME, STAR, WORKSPACE},
    },
    text::{composed, fold},
};

/// These are the usual homes, for a call that does not say which is its own.
const HOMES: [&str; 3] = ["/home/\u{fdd3}", "/users/\u{fdd3}", "/root"];

#[derive(Clone, Copy, PartialEq)]
enum Anchor {
    Root,
    Home,
    Workspace,
}

/// A pattern's anchor, and the first letter of the name after it, or 0 if that is not plain ASCII.
pub type Group = (usize, u8);

/// Returns the first letter of text such as `/name`, if it is ASCII.
fn initial(text: &[u8]) -> Option<u8> {
    if let [b'/', first, ..] = text { Some(*first).filter(u8::is_ascii) } else { None }
}

/// One path glob without braces, compiled for one side.
pub struct PathPattern {
    anchor: Anchor,
    /// The globs between the slashes, in lower case on the strict side. `None` stands for `**`.
    names: Vec<Option<Glob>>,
    /// Text that every plain path that matches must hold.
    needle: String,
    needle_bytes: u64,
    /// The plain text that follows the anchor.
    lead: String,
    starts_anywhere: bool,
    /// The bytes of the name after a leading `**`, if that name is plain.
    second_bytes: u64,
}

/// A path as the patterns of one side compare it.
pub struct ComparedPath<'a> {
    pub side: Side,
    pub access: Access,
    /// For a search, this is the glob over the names of the files that are read below the path.
    below: Option<Cow<'a, str>>,
    text: Cow<'a, str>,
    home: Cow<'a, str>,
    workspace: Cow<'a, str>,
    /// The path has no holes, and does not depend on where the home is.
    is_plain: bool,
    bytes: u64,
    has_unknown_home: bool,
    /// Where the last name starts, if it has to match one part of a pattern.
    last_name: Option<usize>,
    /// How the path starts, compared with each anchor.
    starts: [Start; 3],
}

#[derive(Clone, Copy)]
enum Start {
    /// The two differ before either has a hole or a marker, none of which is ASCII.
    Apart,
    /// The path goes on after the anchor, at this byte.
    Below(usize),
    Unknown,
}

impl Start {
    fn of(base: &[u8], path: &[u8]) -> Self {
        match base.iter().zip(path).find(|(own, other)| own != other || !own.is_ascii()) {
            Some((own, other)) if own.is_ascii() && other.is_ascii() => Self::Apart,
            None if base.len() <= path.len() => Self::Below(base.len()),
            _ => Self::Unknown,
        }
    }
}

/// Some file systems and tools ignore letter case, and how accents are encoded.
fn fold_path(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { fold(text) } else { composed(&fold(text)).into_owned().into() }
}

/// Returns the set of bytes that occur in the text. Several bytes share each bit.
fn byte_set(text: &str) -> u64 {
    text.bytes().fold(0, |set, byte| set | 1 << (byte % 64))
}

impl<'a> ComparedPath<'a> {
    pub fn new(path: &'a Path, access: Access, folders: &'a Folders, side: Side) -> Self {
        let spell = |path: &'a Path| if side == Side::Strict { fold_path(path.text()) } else { path.text().into() };
        let (text, home, workspace) = (spell(path), spell(&folders.home), spell(&folders.workspace));
        Self {
            side,
            access,
            below: None,
            is_plain: wild::is_known(&text),
            bytes: byte_set(&text),
            has_unknown_home: first_is(&text, HOME),
            last_name: text.rsplit_once('/').filter(|(_, name)| is_one_name(name)).map(|(folder, _)| folder.len() + 1),
            starts: ["", &home, &workspace].map(|base| Start::of(base.as_bytes(), text.as_bytes())),
            text,
            home,
            workspace,
        }
    }

    /// Describes the files that `name` matches, at any depth below a folder.
    pub fn below(folder: &'a Path, name: &'a str, folders: &'a Folders, side: Side) -> Self {
        let name = if side == Side::Strict { fold_path(name) } else { name.into() };
        Self { below: Some(name), ..Self::new(folder, Access::Read, folders, side) }
    }

    /// Returns the groups of patterns that may match. Every other pattern starts apart from the path.
    pub fn groups(&self) -> impl Iterator<Item = RangeInclusive<Group>> {
        let of_anchor = |(anchor, start)| {
            let letters = match start {
                Start::Apart => [None, None],
                Start::Below(length) if let Some(letter) = self.text.as_bytes().get(length..).and_then(initial) => {
                    [Some((0, 0)), Some((letter, letter))]
                }
                _ => [Some((0, u8::MAX)), None],
            };
            letters.into_iter().flatten().map(move |(first, last)| (anchor, first)..=(anchor, last))
        };
        self.starts.into_iter().enumerate().flat_map(of_anchor)
    }

    /// Returns true if the path, as a folder, changes with all that it holds.
    fn reaches_below(&self) -> bool {
        matches!(self.access, Access::Delete | Access::WriteBelow)
    }
}

#[derive(Clone, Copy)]
enum Part<'a> {
    /// A name from the call's own folders.
    Literal(&'a str),
    Name(&'a Glob),
    Any,
}

impl Element for Part<'_> {
    fn repeats(&self) -> bool {
        matches!(self, Self::Any)
    }
}

impl Part<'_> {
    fn fit(&self, name: &str) -> Fit {
        match *self {
            Self::Any => Fit::Yes,
            Self::Name(glob) if glob.is_literal() && ends_differ(glob.text(), name) => Fit::No,
            Self::Name(glob) if glob.is_literal() && name.chars().eq([NAME]) => Fit::Maybe,
            Self::Name(glob) => glob.fit(name),
            Self::Literal(own) if own == name || own.starts_with(NAME) => Fit::Yes,
            Self::Literal(own) if wild::is_known(name) || own.starts_with([HOME, WORKSPACE]) => Fit::No,
            Self::Literal(own) => Wildcard::literal(own).fit(name),
        }
    }
}

/// Settles most mismatches with a name that may have holes, by the ASCII at its two ends.
fn ends_differ(literal: &str, name: &str) -> bool {
    let differs = |(own, other): (u8, u8)| other.is_ascii().then_some(own != other);
    let (starts, ends) = (literal.bytes().zip(name.bytes()), literal.bytes().rev().zip(name.bytes().rev()));
    starts.map_while(differs).any(|it| it)
        || ends.map_while(differs).any(|it| it)
        || (name.starts_with(STAR) && literal.starts_with('.'))
}

/// Returns true if this is one name, which has to match one part of a pattern.
fn is_one_name(name: &str) -> bool {
    !name.starts_with(DEEP) && !name.chars().eq([STAR])
}

impl PathPattern {
    /// Returns one pattern for each choice of the glob's braces.
    pub fn parse(text: &str, side: Side) -> Result<Vec<Self>, String> {
        expand_braces(text)?.iter().map(|text| Self::parse_one(text, side)).collect()
    }

    fn parse_one(text: &str, side: Side) -> Result<Self, String> {
        let (anchor, rest) = match text.split_once('/').unwrap_or((text, "")) {
            ("", rest) if !text.is_empty() => (Anchor::Root, rest),
            ("~", rest) => (Anchor::Home, rest),
            (".", rest) => (Anchor::Workspace, rest),
            ("**", _) => (Anchor::Root, text),
            _ => {
                return Err(format!(
                    "a path starts with `/`, `~/`, `./` or `**/`: write `./{text}` for the workspace's, or `**/{text}` for any"
                ));
            }
        };
        let mut rest = if side == Side::Strict { fold_path(rest) } else { rest.into() };
        // In an ignore file, `dir/` stands for all that the folder holds, and people write a deny the same way.
        if side == Side::Strict && rest.ends_with('/') {
            rest += "**";
        }
        let name = |name: &str| match name {
            "**" => Ok(None),
            "." | ".." => Err("a path cannot hold `.` or `..` as a folder; write where it leads".to_owned()),
            _ if name.contains("**") => Err("`**` stands alone between slashes, as in `./**/*.log`".to_owned()),
            _ => Glob::within_segments(name).map(Some),
        };
        let names: Vec<_> = rest.split('/').filter(|name| !name.is_empty()).map(name).collect::<Result<_, _>>()?;
        let before_class = rest.split(['[', '\\']).next().unwrap_or_default();
        let needle = before_class.split(|c| c == '/' || SPECIAL.contains(&c)).max_by_key(|piece| piece.len());
        let needle = needle.unwrap_or_default();
        let plain = rest.split(SPECIAL).next().unwrap_or_default();
        let lead = plain.split('/').filter(|name| !name.is_empty()).flat_map(|name| ["/", name]).collect();
        let starts_anywhere = anchor == Anchor::Root && matches!(names.first(), Some(None));
        let second = names.get(1).and_then(Option::as_ref).filter(|glob| starts_anywhere && glob.is_literal());
        let second_bytes = second.map_or(0, |glob| byte_set(glob.text()));
        Ok(Self {
            anchor,
            names,
            needle: needle.into(),
            needle_bytes: byte_set(needle),
            lead,
            starts_anywhere,
            second_bytes,
        })
    }

    /// After one `Maybe`, only a certain match changes the answer, and that needs the pattern's own text in the path.
    pub fn any_fit(patterns: &[Self], compared: &ComparedPath) -> Fit {
        let is_whole = !compared.reaches_below() && !compared.has_unknown_home;
        let is_plain_file = is_whole && compared.is_plain && compared.below.is_none();
        let mut best = Fit::No;
        for pattern in patterns.iter().filter(|pattern| !(is_plain_file && pattern.lacks_needle(compared))) {
            let needs_needle = compared.below.is_none() && (is_whole || pattern.starts_anywhere());
            let is_decided = best == Fit::Maybe && needs_needle && pattern.lacks_needle(compared);
            if !is_decided {
                best = best.max(pattern.fit(compared));
            }
            if best == Fit::Yes {
                break;
            }
        }
        best
    }

    pub fn required_texts(&self) -> Vec<RequiredText> {
        self.names.iter().flatten().flat_map(Glob::required_texts).collect()
    }

    pub fn group(&self) -> Group {
        (self.anchor as usize, initial(self.lead.as_bytes()).unwrap_or(0))
    }

    fn lacks_needle(&self, compared: &ComparedPath) -> bool {
        self.needle_bytes & !compared.bytes != 0 || !compared.text.contains(&self.needle)
    }

    pub fn fit(&self, compared: &ComparedPath) -> Fit {
        let starts_apart = || !self.starts_anywhere && self.starts_apart(compared);
        if starts_apart() || self.cannot_match(compared) { Fit::No } else { self.fit_in_full(compared) }
    }

    fn fit_in_full(&self, compared: &ComparedPath) -> Fit {
        let (is_strict, has_unknown_home) = (compared.side == Side::Strict, compared.has_unknown_home);
        let base = match self.anchor {
            Anchor::Root => "",
            Anchor::Home => &compared.home,
            Anchor::Workspace => &compared.workspace,
        };
        let fit = self.fit_below(base, &compared.text, compared);
        if fit == Fit::Yes || !is_strict || self.starts_anywhere() {
            return fit;
        }
        let elsewhere = if has_unknown_home && !first_is(base, HOME) && !first_is(base, WORKSPACE) {
            let below_home = compared.text.get(1 + HOME.len_utf8()..).unwrap_or_default();
            let [usual, others @ ..] = HOMES;
            let fit = |home: &str| self.fit_below(base, &format!("{home}{below_home}"), compared);
            match fit(usual) {
                Fit::No => Fit::any(others.into_iter().map(fit)).min(Fit::Maybe),
                fit => fit,
            }
        } else if first_is(base, HOME) {
            let below_home = base.get(1 + HOME.len_utf8()..).unwrap_or_default();
            Fit::any(HOMES.iter().map(|home| self.fit_below(&format!("{home}{below_home}"), &compared.text, compared)))
        } else if first_is(base, WORKSPACE) && !first_is(&compared.text, WORKSPACE) {
            // The workspace may be any folder.
            self.fit_below(&format!("/{DEEP}"), &compared.text, compared).min(Fit::Maybe)
        } else {
            Fit::No
        };
        fit.max(elsewhere)
    }

    fn starts_apart(&self, compared: &ComparedPath) -> bool {
        match compared.starts.get(self.anchor as usize) {
            Some(Start::Below(length)) => {
                let rest = compared.text.as_bytes().get(*length..).unwrap_or_default();
                matches!(Start::of(self.lead.as_bytes(), rest), Start::Apart)
            }
            start => matches!(start, Some(Start::Apart)),
        }
    }

    /// These quick tests settle most of the patterns that start as the path does.
    fn cannot_match(&self, compared: &ComparedPath) -> bool {
        let is_strict = compared.side == Side::Strict;
        if compared.below.is_some() {
            // The folder of a search must hold the pattern's first name, and `**/.env` names no folder at all.
            let lacks_name = compared.is_plain && self.second_bytes & !compared.bytes != 0;
            return is_strict && self.starts_anywhere && (self.names.len() == 2 || lacks_name);
        }
        if compared.has_unknown_home || (is_strict && compared.reaches_below() && !self.starts_anywhere) {
            return false;
        }
        if compared.is_plain {
            return self.lacks_needle(compared);
        }
        let name =
            compared.last_name.and_then(|start| compared.text.get(start..)).filter(|_| !compared.reaches_below());
        matches!((self.names.last(), name), (Some(Some(own)), Some(name)) if Part::Name(own).fit(name) == Fit::No)
    }

    pub fn starts_anywhere(&self) -> bool {
        self.starts_anywhere
    }

    fn fit_below(&self, base: &str, path: &str, compared: &ComparedPath) -> Fit {
        let is_strict = compared.side == Side::Strict;
        let base =
            base.split('/').skip(1).map(|name| if name.starts_with(DEEP) { Part::Any } else { Part::Literal(name) });
        let mut rest = base.chain(self.names.iter().map(|name| name.as_ref().map_or(Part::Any, Part::Name)));
        let mut names = path.split('/').skip(1).peekable();
        let first = rest.next();
        if first.zip(names.peek()).is_some_and(|(part, name)| is_one_name(name) && part.fit(name) == Fit::No) {
            return Fit::No;
        }
        let mut parts = SmallVec::<[Part; 16]>::from_iter(first);
        rest.for_each(|part| parts.push(part));
        // A folder that could not be resolved is matched loosely, and so must not help to permit.
        if !is_strict
            && parts.len() > self.names.len()
            && !wild::is_known(if self.anchor == Anchor::Home { &compared.home } else { &compared.workspace })
        {
            return Fit::No;
        }
        let deletes = is_strict && compared.reaches_below();
        let outcome = |progress: &Progress<Part>| match &compared.below {
            Some(name) if is_strict => self.fit_some_below(&parts, progress, name),
            Some(name) => self.fit_all_below(progress, name),
            // Every path is a start of a `**/` glob.
            None if deletes && !self.starts_anywhere() => progress.whole().max(progress.start()),
            None => progress.whole(),
        };
        let mut progress = Progress::new(&parts);
        let mut emptied = Fit::No;
        while let Some(name) = names.next() {
            let is_everything = names.peek().is_none() && name.chars().eq([STAR]);
            if is_everything && deletes {
                emptied = outcome(&progress);
            } else if is_everything && is_strict && compared.access == Access::List {
                // `ls *` shows what `ls .` does.
                return outcome(&progress);
            }
            if name.starts_with(DEEP) {
                progress.many(|part| if part.repeats() { Fit::Yes } else { Fit::Maybe });
            } else if !progress.one(|part| part.fit(name)) {
                return emptied;
            }
        }
        outcome(&progress).max(emptied)
    }

    /// Tells whether the pattern names any file that a search reads. `progress` has taken the search's folder.
    fn fit_some_below(&self, parts: &[Part], progress: &Progress<Part>, name: &str) -> Fit {
        let is_any_name = name.chars().eq([NAME]);
        let by_name = if is_any_name { Fit::Yes } else { parts.last().map_or(Fit::No, |last| last.fit(name)) };
        // The folder must have matched a name of the pattern's, and not only its leading `**`.
        let first = if self.starts_anywhere() && parts.len() > 1 { 2 } else { 0 };
        let by_folder = (first..parts.len()).map(|matched| {
            let on_the_way = parts.get(matched..parts.len() - 1).unwrap_or_default();
            progress.after(matched).min(if on_the_way.iter().any(Part::repeats) { Fit::Maybe } else { Fit::Yes })
        });
        Fit::any(by_folder).min(by_name)
    }

    /// Tells whether the pattern names every file that a search reads. A path that matches a name such as `*.md` is
    /// taken for a file.
    fn fit_all_below(&self, progress: &Progress<Part>, name: &str) -> Fit {
        let last = self.names.last().and_then(Option::as_ref);
        if last.is_some_and(|glob| glob.text().trim_start_matches('.').contains('.')) && progress.whole() == Fit::Yes {
            return Fit::Yes;
        }
        let mut progress = progress.clone();
        progress.many(|part| part.repeats().into());
        progress.one(|part| part.fit(name));
        progress.whole()
    }

    /// Returns a regular expression that matches at least what this pattern does, if letter case is ignored.
    pub fn regex(&self, folders: &Folders) -> String {
        let base = match self.anchor {
            Anchor::Root => &Path::default(),
            Anchor::Home => &folders.home,
            Anchor::Workspace => &folders.workspace,
        };
        let name = |name: &Option<Glob>| match name {
            Some(glob) => format!("/{}", literal_regex(&wild::of_pattern(glob.text()))),
            None => "(?:/.*)?".into(),
        };
        let base = if base.is_located() { literal_regex(base.text()) } else { ".*".into() };
        [base].into_iter().chain(self.names.iter().map(name)).collect()
    }

    /// Returns true only if this pattern, in a strict rule, matches all that `permissive` does.
    pub fn covers(&self, permissive: &Self) -> bool {
        let parts: Vec<_> = self.names.iter().map(|name| name.as_ref().map_or(Part::Any, Part::Name)).collect();
        let mut progress = Progress::new(&parts);
        for name in &permissive.names {
            match name.as_ref().map(|name| Glob::within_segments(&fold(name.text()))) {
                Some(Ok(name)) => {
                    _ = progress.one(|part| (!matches!(part, Part::Name(own) if !own.covers(&name))).into())
                }
                _ => progress.many(|part| part.repeats().into()),
            }
        }
        (self.anchor == permissive.anchor || self.starts_anywhere()) && progress.whole() == Fit::Yes
    }
}

/// Returns the path's text, if only a pattern whose own text is in it can match. A folder's deletion reaches further.
pub fn plain_file(access: Access, path: &Path) -> Option<&str> {
    let is_plain = path.text().split(WORKSPACE).all(str::is_ascii);
    (is_plain && !matches!(access, Access::Delete | Access::WriteBelow)).then(|| path.text())
}

fn first_is(path: &str, marker: char) -> bool {
    path.strip_prefix('/').is_some_and(|names| names.starts_with(marker))
}

/// Escapes ASCII for any language's regular expressions. Holes and other characters match any part of a name, since a
/// file system may spell those otherwise.
pub fn literal_regex(text: &str) -> String {
    const ANY: &str = "[^/]*";
    let mut regex = String::new();
    for character in text.chars() {
        match character {
            '\\' | '.' | '+' | '*' | '?' | '(' | ')' | '|' | '[' | ']' | '{' | '}' | '^' | '$' => {
                regex.extend(['\\', character])
            }
            _ if character.is_ascii() => regex.push(character),
            _ if regex.ends_with(ANY) => {}
            _ => regex.push_str(ANY),
        }
    }
    regex
}
