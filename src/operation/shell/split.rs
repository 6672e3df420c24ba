//! Reads a line that its tool splits as Python's `shlex` does, and runs with no shell.
//!
//! Models write such lines for bash, so the line is read as a script too. To `shlex`, `#` starts no comment and `|` is a
//! plain word: all that follows them goes to the first program. The tool may expand `$NAME` even in single quotes.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;

use super::{Source, Start};
use crate::{
    operation::{Access, Action, Certainty, Operation, Operations, wild},
    pattern::built_in_regex,
};

/// With none of these, bash and `shlex` find the same words.
const SHELL_SYNTAX: [char; 9] = ['|', '&', ';', '<', '>', '(', ')', '`', '\n'];

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| built_in_regex(r"\$([A-Za-z_][A-Za-z0-9_]*|\{[A-Za-z0-9_]+\})"));

pub fn read(line: &str, start: &Start, operations: &mut Operations) {
    // PraisonAI drops quotes that wrap the whole line.
    let unwrapped = ['"', '\''].iter().find_map(|quote| line.trim().strip_prefix(*quote)?.strip_suffix(*quote));
    for line in [line].into_iter().chain(unwrapped) {
        read_line(line, start, operations);
        if *start.cwd != start.folders.cwd {
            add_files_from_home(line, start, operations);
        }
    }
}

/// PraisonAI runs the line in the home folder if the folder that the call names does not exist.
fn add_files_from_home(line: &str, start: &Start, operations: &mut Operations) {
    let mut reading = Operations::new();
    read_line(line, &Start { cwd: &start.folders.home, ..*start }, &mut reading);
    let known: BTreeSet<_> = operations.all.iter().map(ToString::to_string).collect();
    reading.all.retain(|operation| {
        matches!(operation.action, Action::File(..) | Action::Search { .. }) && !known.contains(&operation.to_string())
    });
    add(reading, Certainty::Suspected, operations);
}

fn read_line(line: &str, start: &Start, operations: &mut Operations) {
    super::read(Source::Script(line), start, operations);
    // The tool runs nothing if it cannot split the line.
    let Some(words) = words(line) else { return };
    let start = &Start { environment: &[], ..*start };
    let has_variable = line.contains(['\'', '\\']) && words.iter().any(|word| VARIABLE.is_match(word));
    if !has_variable && !line.contains(SHELL_SYNTAX) && !line.contains('#') {
        return;
    }
    let reading = |quote| {
        let mut reading = Operations::new();
        super::read(Source::Script(&script(&words, quote)), start, &mut reading);
        reading
    };
    let mut literal = reading(quoted);
    if has_variable {
        let known: BTreeSet<_> = literal.all.iter().map(ToString::to_string).collect();
        let mut expanded = reading(with_variables);
        // The agent does not choose the values, so what matters is whether they are shown, or name a path or a host.
        let matters = |operation: &Operation| match &operation.action {
            Action::Run(command) => command.name == "printenv",
            action => !matches!(action, Action::Unreadable(_)),
        };
        expanded.all.retain(|operation| matters(operation) && !known.contains(&operation.to_string()));
        add(expanded, Certainty::Suspected, operations);
    }
    if line.contains('#') || does_more_than_read(&literal.all) {
        add(literal, Certainty::Own, operations);
    } else {
        literal.all.retain(|it| matches!(it.action, Action::File(Access::Read, _) | Action::Search { .. }));
        add(literal, Certainty::Suspected, operations);
    }
}

fn words(line: &str) -> Option<Vec<String>> {
    // The library would start a comment at `#`, so a NUL stands in for it.
    let words = shlex::split(&line.replace('#', "\0")).filter(|_| !wild::is_reserved(line))?;
    Some(words.iter().map(|word| word.replace('\0', "#")).collect())
}

/// Writes a script in which bash finds exactly these words.
fn script(words: &[String], quote: fn(&str) -> String) -> String {
    words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

fn quoted(text: &str) -> String {
    ["'", &text.replace('\'', r"'\''"), "'"].concat()
}

fn with_variables(word: &str) -> String {
    VARIABLE.replace_all(&quoted(word), r#"'"$$$1"'"#).into_owned()
}

/// A pipeline of readers mostly becomes one reader with odd words, which fails and is not worth a question.
fn does_more_than_read(operations: &[Operation]) -> bool {
    let does_more = |(position, operation): (usize, &Operation)| match &operation.action {
        Action::File(Access::Write | Access::Delete, path) => !path.name().contains(SHELL_SYNTAX),
        Action::Run(command) if !command.is_read_only && operation.certainty == Certainty::Own => {
            let has_unknown_long_flag = command.flags.iter().any(|flag| !flag.is_known && flag.name.starts_with("--"));
            position > 0 || (!command.may_wrap && (has_unknown_long_flag || !command.possible_commands.is_empty()))
        }
        Action::Contact(_) => true,
        _ => false,
    };
    operations.iter().enumerate().any(does_more)
}

fn add(reading: Operations, most_certain: Certainty, operations: &mut Operations) {
    let outer = operations.most_certain;
    operations.most_certain = outer.max(most_certain);
    reading.all.into_iter().for_each(|operation| operations.push(operation));
    operations.most_certain = outer;
}
