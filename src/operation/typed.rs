//! Reads a call's typed arguments into operations.

use serde_json::Value;
use strum::{EnumString, VariantNames};

use super::{
    Access, Action, Folders, Limits, Operation, Operations, Path, Standing,
    host::{self, Host, Target},
    patch,
    path::LONGEST,
    shell, sql,
    wild::{self, ONE, UNKNOWN},
};
use crate::{
    call::{ArgumentPath, Arguments, Found},
    text::quoted,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum ArgumentKind {
    Shell,
    Read,
    Write,
    Delete,
    Url,
    Sql,
    Patch,
    Cwd,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypedArgument {
    pub path: ArgumentPath,
    pub kind: ArgumentKind,
}

/// `typed` says of each argument how firmly its kind is known. At least one operation has a standing of its own.
pub fn read_call(
    arguments: &Arguments,
    typed: &[(&TypedArgument, Standing)],
    folders: &Folders,
    limits: Limits,
) -> Vec<Operation> {
    let mut reader = Reader { operations: Operations::new(), folders, cwd: None, limits };
    // What a tool reads does not show what else it does.
    let acts = typed.iter().any(|(argument, standing)| *standing == Standing::Own && is_action(argument));
    let mut is_present = false;
    let (folder_arguments, others) = (typed.iter(), typed.iter());
    let is_folder = |(argument, _): &&(&TypedArgument, Standing)| argument.kind == ArgumentKind::Cwd;
    for (argument, standing) in folder_arguments.filter(is_folder).chain(others.filter(|typed| !is_folder(typed))) {
        // A file that is moved is read on the way, and the allow to move it covers that.
        let is_moved = |(other, firmness): &(&TypedArgument, Standing)| {
            other.kind == ArgumentKind::Delete && other.path == argument.path && *firmness == Standing::Own
        };
        let is_implied = argument.kind == ArgumentKind::Read && typed.iter().any(is_moved);
        reader.operations.firmest = if is_implied { Standing::Implied } else { *standing };
        argument.path.visit(arguments, &mut |found| match found {
            Found::Value { value: Value::Null, .. } | Found::Absent | Found::OnlyInOtherCase | Found::Nothing => {}
            Found::Value { value, exact } => {
                let counts =
                    exact && *standing == Standing::Own && value.as_array().is_none_or(|list| !list.is_empty());
                is_present |= counts && argument.kind != ArgumentKind::Cwd && (is_action(argument) || !acts);
                reader.value(argument, value, exact && *standing == Standing::Own);
            }
            Found::Blocked => reader.wrong_type(argument),
        });
    }
    let mut operations = reader.operations;
    operations.firmest = Standing::Own;
    if !is_present && acts {
        let needed = typed.iter().filter(|(argument, standing)| *standing == Standing::Own && is_action(argument));
        let names: Vec<_> = needed.map(|(argument, _)| format!("`{}`", argument.path)).collect();
        operations.unreadable(format!("it has no argument {}", names.join(" or ")));
    } else if !is_present || !operations.all.iter().any(|operation| operation.standing == Standing::Own) {
        operations.all.push(Operation { action: Action::Call, standing: Standing::Own });
    }
    operations.all
}

fn is_action(argument: &TypedArgument) -> bool {
    !matches!(argument.kind, ArgumentKind::Read | ArgumentKind::Cwd)
}

/// What the braces and brackets of a glob may stand for, unless that is too much.
fn choices(glob: &str) -> Option<Vec<String>> {
    const MOST_STEPS: usize = 128;
    let (mut open, mut done) = (vec![glob.to_owned()], Vec::new());
    for _ in 0..MOST_STEPS {
        let Some(text) = open.pop() else { return Some(done) };
        let group = |start, end| {
            let (before, rest) = text.rsplit_once(start)?;
            rest.split_once(end).map(|(inside, after)| (before, inside, after))
        };
        if text.len() > LONGEST {
            return None;
        } else if let Some((before, inside, after)) = group('{', '}') {
            open.extend(inside.split(',').map(|choice| format!("{before}{choice}{after}")));
        } else if let Some((before, inside, after)) = group('[', ']') {
            // `ONE` does not stand for a leading dot.
            let dot = inside.contains(['.', '!', '^', '-']).then_some('.');
            open.extend([ONE].into_iter().chain(dot).map(|choice| format!("{before}{choice}{after}")));
        } else {
            done.push(text);
        }
    }
    None
}

struct Reader<'a> {
    operations: Operations,
    folders: &'a Folders,
    /// From a `cwd` argument.
    cwd: Option<Path>,
    limits: Limits,
}

impl Reader<'_> {
    fn value(&mut self, argument: &TypedArgument, value: &Value, is_certain: bool) {
        let texts = match value {
            Value::Array(items) => items.iter().map(Value::as_str).collect(),
            _ => value.as_str().map(|text| vec![text]),
        };
        let Some(texts) = texts else { return self.wrong_type(argument) };
        let is_bounded = matches!(argument.kind, ArgumentKind::Shell | ArgumentKind::Sql);
        if is_bounded && texts.iter().map(|text| text.len()).sum::<usize>() > self.limits.bytes {
            let limit = bytesize::ByteSize(self.limits.bytes as u64);
            return self.operations.unreadable(format!("it is longer than the limit of {limit} (--max-command-size)"));
        }
        if argument.kind == ArgumentKind::Shell {
            let source = match value {
                Value::String(script) => shell::Source::Script(script),
                _ => shell::Source::Argv(&texts),
            };
            let cwd = self.cwd.as_ref().unwrap_or(&self.folders.cwd);
            return shell::read(source, cwd, self.folders, self.limits, &mut self.operations);
        }
        for text in texts {
            match argument.kind {
                ArgumentKind::Read => self.read(text),
                ArgumentKind::Write => self.file(Access::Write, text, Standing::Own),
                ArgumentKind::Delete => self.file(Access::Delete, text, Standing::Own),
                ArgumentKind::Url => [text].into_iter().chain(host::further_urls(text)).for_each(|url| self.url(url)),
                ArgumentKind::Sql => sql::read(text, self.limits, &mut self.operations),
                ArgumentKind::Patch => self.patch(text),
                ArgumentKind::Cwd => self.folder(text, is_certain),
                ArgumentKind::Shell => {}
            }
        }
    }

    fn wrong_type(&mut self, argument: &TypedArgument) {
        self.operations.unreadable(format!("`{}` is not text or a list of texts", argument.path));
    }

    fn folder(&mut self, text: &str, is_certain: bool) {
        let earlier = self.cwd.take();
        let folder = self.path(text);
        // A loosely known tool shows its operations only to strict rules, so its folder can be taken as given.
        let is_settled = (is_certain || self.operations.firmest != Standing::Own || folder == self.folders.cwd)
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
        self.folders.resolve(self.cwd.as_ref().unwrap_or(&self.folders.cwd), &text, true)
    }

    fn file(&mut self, access: Access, text: &str, standing: Standing) {
        let path = self.path(text);
        self.operations.add(Action::File(access, path), standing);
    }

    /// A search tool may take the text for a glob, where another reads a file such as `[id].tsx`.
    fn read(&mut self, text: &str) {
        self.file(Access::Read, text, Standing::Own);
        if !text.contains(['{', '[']) {
            return;
        }
        for choice in choices(text).unwrap_or_else(|| vec![UNKNOWN.into()]) {
            let choice = if choice.contains(['*', '?']) { wild::of_pattern(&choice) } else { choice };
            let path = self.folders.resolve(self.cwd.as_ref().unwrap_or(&self.folders.cwd), &choice, true);
            self.operations.add(Action::File(Access::Read, path), Standing::Suspected);
        }
    }

    fn url(&mut self, text: &str) {
        let (target, standing) = match Target::of_url(text) {
            Ok(target) => (target, Standing::Own),
            Err(why) => {
                self.operations.unreadable(format!("{} is no clear address: {why}", quoted(text)));
                (Target::of_loose_url(text.trim()), Standing::Implied)
            }
        };
        let action = match target {
            Target::Host(host) if standing == Standing::Own && !host::has_network_scheme(text) => {
                self.operations.add(Action::Contact(host), Standing::Implied);
                Action::Contact(Host::Unknown)
            }
            Target::Host(host) => Action::Contact(host),
            Target::File(path) => Action::File(Access::Read, self.folders.cwd.join(&path)),
        };
        self.operations.add(action, standing);
    }

    fn patch(&mut self, text: &str) {
        match patch::changes(text) {
            Ok(changes) => changes.iter().for_each(|change| self.file(change.access, change.name, change.standing)),
            Err(why) => self.operations.unreadable(format!("the patch is not clear: {why}")),
        }
    }
}
