//! Adds what `find` does to the files that it finds, which are known only by its roots and its name test.

use super::{
    Command, Flag, effects::Effects, possible_folders::PossibleFolders, programs::Role, run::Payload, tree::Word,
    walk::Walker,
};
use crate::operation::{
    Access, Certainty,
    wild::{self, DEEP, HOME, NAME, ONE, STAR, UNKNOWN},
};

const MOST_ROOTS: usize = 16;
/// These flags leave no file out.
const UNSELECTIVE: [&str; 9] = ["-delete", "-depth", "-xdev", "-mount", "-print", "-mindepth", "-H", "-L", "-P"];

pub fn read(walker: &mut Walker, command: &Command, effects: &mut Effects) {
    if command.words.iter().any(|word| word.splits) {
        walker.operations.unreadable("an unquoted variable may add any action to `find`");
    }
    let is_operator = |word: &&Word| matches!(&*word.text, "(" | ")" | "!" | ",");
    let operands = || command.operands.iter().filter_map(|operand| command.word(operand));
    let mut roots: Vec<_> = operands().filter(|word| !is_operator(word)).cloned().collect();
    if roots.is_empty() {
        roots.push(".".into());
    }
    roots.iter().for_each(|root| walker.file(Access::List, root, &effects.at, Certainty::Implied));
    if roots.len() > MOST_ROOTS {
        roots = vec![UNKNOWN.into()];
    }

    // The name test holds for all that follows it only while the expression is one plain "and".
    let breaks_and = |word: &&Word| matches!(&*word.text, "-o" | "-or" | "," | "!" | "-not");
    let first_operator = command.words.iter().position(|word| breaks_and(&word)).unwrap_or(usize::MAX);
    let has_alternative = command.words.iter().filter(breaks_and).any(|word| !matches!(&*word.text, "!" | "-not"));
    let name_test =
        command.flags.iter().find(|flag| flag.name == "-name" && flag.span.start < first_operator && !has_alternative);
    let is_selective =
        command.flags.iter().any(|flag| !UNSELECTIVE.contains(&&*flag.name) && flag.role != Some(Role::Exec));

    for action in command.flags.iter().filter(|flag| flag.name == "-delete" || flag.role == Some(Role::Exec)) {
        let pattern = name_test.filter(|test| test.span.start < action.span.start).and_then(|test| test.value.as_ref());
        let name = pattern
            .filter(|word| !word.text.contains([UNKNOWN, '/']))
            .map_or(NAME.into(), |word| wild::of_pattern(&word.text));
        let below = roots.iter().map(|root| root.with_text(format!("{}/{DEEP}/{name}", root.text)));
        let tested = |root: &Word| if is_selective { as_possible_match(root) } else { Some(root.clone()) };
        let found: Vec<_> = roots.iter().filter_map(tested).chain(below).collect();
        if action.role == Some(Role::Exec) {
            exec(walker, command, action, &found, effects);
        } else {
            found.iter().for_each(|path| walker.file(Access::Delete, path, &effects.at, Certainty::Implied));
        }
        if walker.operations.is_full() {
            return;
        }
    }
}

/// A root is tested too, and may be a file that passes. As a glob it meets a strict rule with a question, not a denial.
fn as_possible_match(root: &Word) -> Option<Word> {
    let last = root.text.chars().next_back().filter(|last| !matches!(*last, '.' | '/' | HOME))?;
    if last == STAR {
        return Some(root.with_text(format!("{}{ONE}", root.text)));
    }
    let start = root.text.strip_suffix(last).filter(|_| last.is_alphanumeric());
    Some(start.map_or_else(|| root.clone(), |start| root.with_text(format!("{start}{ONE}"))))
}

fn exec(walker: &mut Walker, command: &Command, action: &Flag, found: &[Word], effects: &mut Effects) {
    let words = command.words.get(action.span.start + 1..action.span.end).unwrap_or_default();
    let words = words.split_last().filter(|(last, _)| matches!(&*last.text, ";" | "+")).map_or(words, |(_, rest)| rest);
    // Such a word may be the `;`, and the rest then more actions.
    effects.is_harmless &= !words.iter().any(|word| word.text.starts_with(UNKNOWN));
    let at = if action.name.ends_with("dir") { PossibleFolders::unknown() } else { effects.at.clone() };
    let uses_path = words.iter().any(|word| word.text.contains("{}"));
    for path in found.iter().take(if uses_path { found.len() } else { 1 }) {
        let marks: usize = words.iter().map(|word| word.text.matches("{}").count()).sum();
        if !walker.budget.spend(marks.saturating_mul(path.text.len()) + words.len()) {
            return walker.operations.unreadable(super::syntax::TOO_MUCH);
        }
        let fill = |word: &Word| {
            let written = if word.text.contains("{}") { Some(word.text.as_str().into()) } else { word.written.clone() };
            Word { written, ..word.with_text(word.text.replace("{}", &path.text)) }
        };
        effects.payloads.push(Payload::Found(words.iter().map(fill).collect(), at.clone()));
    }
}
