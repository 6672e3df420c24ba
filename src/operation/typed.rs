//! Reads a call's typed arguments into operations.

use serde_json::Value;
use strum::{EnumString, VariantNames};

use super::{
    Access, Action, Folders, Limits, Operation, Operations, Path, Standing,
    host::Target,
    patch, shell, sql,
    wild::{self, UNKNOWN},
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
        reader.operations.firmest = *standing;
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
                ArgumentKind::Read => self.file(Access::Read, text, Standing::Own),
                ArgumentKind::Write => self.file(Access::Write, text, Standing::Own),
                ArgumentKind::Delete => self.file(Access::Delete, text, Standing::Own),
                ArgumentKind::Url => self.url(text),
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
        if is_odd || wild::is_reserved(text) || text.starts_with("file:") {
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

    fn url(&mut self, text: &str) {
        let (target, standing) = match Target::of_url(text) {
            Ok(target) => (target, Standing::Own),
            Err(why) => {
                self.operations.unreadable(format!("{} is no clear address: {why}", quoted(text)));
                (Target::of_loose_url(text.trim()), Standing::Implied)
            }
        };
        let action = match target {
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
