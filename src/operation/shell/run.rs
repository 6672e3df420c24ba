//! Adds one command, and the commands that it runs in turn. A command is read-only only if every word is understood.

use super::{
    Command, Flag,
    command::TableEntry,
    possible_folders::{Flow, PossibleFolders},
    programs::{self, ReadOnly, Role, Trait},
    syntax::TOO_MUCH,
    tree::{Assignment, Word},
    variables::is_name,
    walk::{Input, ShellState, Walker},
};
use crate::{
    operation::{
        Action, Certainty,
        wild::{self, HOME, ONE, STAR, UNKNOWN},
    },
    text::quoted,
};

/// A command that another one runs.
pub enum Payload {
    Words(Vec<Word>),
    Script(Word),
    /// A script that runs at some later time.
    Later(Word),
    /// A command for `find -exec`, in the folders given.
    Found(Vec<Word>, PossibleFolders),
}

impl Walker<'_> {
    pub fn run(&mut self, assignments: &[Assignment], words: Vec<Word>, state: &ShellState) -> Flow {
        let Some(program) = words.first() else { return Flow::at(&state.at) };
        if state.depth > self.budget.max_depth {
            self.operations.unreadable(self.budget.too_deep());
            return Flow::at(&state.at);
        }
        if state.depth > 0 && !self.budget.spend(words.iter().map(|word| word.text.len() + 1).sum()) {
            self.operations.unreadable(TOO_MUCH);
            return Flow::at(&state.at);
        }
        if !program.is_known() {
            self.operations.unreadable(format!("the program {} is not known yet", quoted(&program.to_string())));
        }
        let is_system = programs::is_system_program(&program.text) && !program.text.contains(HOME);
        let is_builtin = !program.text.contains('/');
        let locations = if is_system { Vec::new() } else { self.paths(program, &state.at, false) };
        let is_exact = is_system && !program.text.contains(char::is_uppercase) && !program.text.ends_with(".exe");

        let (mut command, entry) = Command::parse(words);
        command.locations = locations;
        for Assignment { name, value } in assignments {
            // Before a command, it lasts only for that command, which is the usual way to write `read`.
            command.is_plain &= (name == "IFS" && command.name == "read") || self.assign(name, value.is_number(), true);
            command.possible_commands.extend(possible_commands(value));
        }
        let slot = self.operations.all.len();
        let effects = self.effects(&command, &entry, state);
        let is_understood = is_exact
            && command.is_plain
            && effects.is_plain
            && effects.is_harmless
            && has_clear_flags(&command, &entry);
        command.is_plain &= effects.is_plain;
        command.is_read_only = is_understood && entry.form.is_some_and(|form| form.read_only != ReadOnly::Never);
        command.possible_commands.extend(effects.settings.iter().flat_map(possible_commands));
        if command.may_wrap {
            command.possible_commands.extend(command.words.iter().skip(1).flat_map(possible_commands));
        }

        let is = |wanted| entry.program.is_some_and(|program| program.is(wanted));
        let flow = match self.own_flow(&command, &entry, state) {
            Some(flow) if is_builtin && is_exact => flow,
            _ => Flow::at(&state.at),
        };
        let mut payloads = effects.payloads.as_slice();
        let fed;
        if is(Trait::RunsInput) && payloads.is_empty() && (!effects.has_script || effects.runs_input) {
            fed = self.commands_on_input(&command, state);
            payloads = fed.as_slice();
        }
        let is_transparent = is_understood && is(Trait::Transparent) && !payloads.is_empty();
        let may_be_secret = |word: &Word| word.is_secret || (self.doubts.copies_secret && word.text.contains(UNKNOWN));
        let shows_secret =
            command.words.iter().any(may_be_secret) || matches!(state.input, Input::Text(text) if may_be_secret(text));
        let alone = entry.program.and_then(|program| program.alone.as_deref()).filter(|_| payloads.is_empty());
        let amounts_to =
            alone.or((effects.prints_environment || (command.is_read_only && shows_secret)).then_some("printenv"));

        let certainty = if is_transparent { Certainty::Implied } else { Certainty::Own };
        self.operations.add(Action::Run(command.into()), certainty);
        // A person wants to see the command before what it touches.
        if let Some(added @ [_, ..]) = self.operations.all.get_mut(slot..) {
            added.rotate_right(1);
        }
        if let Some(name) = amounts_to {
            self.operations.add(Action::Run(Command::suspected(&[name.into()]).into()), Certainty::Implied);
        }

        let at = if is(Trait::Elsewhere) { PossibleFolders::unknown() } else { effects.at.clone() };
        let inner = ShellState { at, ..state.clone() };
        let is_fed = effects.payloads.is_empty() || is(Trait::AppendsInput);
        let inner = if is_fed { inner.with_input(&Input::Hidden) } else { inner };
        let last = payloads.iter().map(|payload| self.payload(payload, &inner)).last();
        last.filter(|_| is(Trait::SameShell) && is_builtin).unwrap_or(flow)
    }

    fn payload(&mut self, payload: &Payload, state: &ShellState) -> Flow {
        let deeper = ShellState { depth: state.depth + 1, ..state.clone() };
        match payload {
            Payload::Script(script) => self.script(script, state),
            Payload::Later(script) => {
                self.seen.defers = true;
                self.script(script, &state.with_input(&Input::Hidden))
            }
            Payload::Found(words, at) => self.run(&[], words.clone(), &deeper.at(at.clone())),
            Payload::Words(words) => {
                let assignments: Vec<_> = words.iter().map_while(assignment).collect();
                if let Some(odd) = assignments.iter().find(|it| !is_name(&it.name)) {
                    self.operations.unreadable(format!("{} may start a variable or a program", quoted(&odd.name)));
                }
                self.run(&assignments, words.get(assignments.len()..).unwrap_or_default().to_vec(), &deeper)
            }
        }
    }

    fn commands_on_input(&mut self, command: &Command, state: &ShellState) -> Option<Payload> {
        match state.input {
            Input::Text(text) => return Some(Payload::Script((*text).clone())),
            Input::File => {}
            Input::None if !self.seen.input_is_replaced => {}
            Input::None | Input::Hidden => {
                self.operations.unreadable(format!("{} runs whatever is piped to it", quoted(&command.name)));
            }
        }
        None
    }

    /// Returns the flow after a builtin that moves or ends the shell, or `None` for any other command.
    fn own_flow(&mut self, command: &Command, entry: &TableEntry, state: &ShellState) -> Option<Flow> {
        let program = entry.program?;
        self.doubts.expansion |= program.is(Trait::ChangesExpansion);
        if may_turn_on_history(command) {
            self.operations.unreadable("with `history` on, bash may rewrite the lines that follow");
        }
        if program.is(Trait::Exits) && command.flags.is_empty() && command.words.len() <= 2 && !command.may_hide_flags()
        {
            return Some(Flow::at(&PossibleFolders::default()));
        }
        if !program.is(Trait::ChangesFolder) {
            return None;
        }
        self.seen.changes_folder = true;
        let home = Word::from(HOME);
        let target = match command.operands.as_slice() {
            _ if self.doubts.expansion || command.flags.iter().any(|flag| !flag.is_known) => None,
            [] => Some(&home).filter(|_| command.name == "cd"),
            [only] => command.word(only).filter(|word| !word.text.starts_with(['-', '+'])),
            _ => None,
        };
        let success = target
            .map_or_else(PossibleFolders::unknown, |word| self.paths(word, &state.at, false).into_iter().collect());
        Some(Flow { success, failure: state.at.clone() })
    }
}

fn may_turn_on_history(command: &Command) -> bool {
    let may_name_it = |word: &Word| word.text == "history" || !word.is_known();
    command.name == "shopt" && command.words.iter().any(may_name_it)
}

/// Returns true if every flag is listed, and no word can turn out to be another flag.
fn has_clear_flags(command: &Command, entry: &TableEntry) -> bool {
    let is_listed = |flag: &Flag| {
        flag.is_wrapped || flag.is_known || (command.words.len() == 2 && matches!(&*flag.name, "--help" | "--version"))
    };
    // A file can be called `--output=x`.
    let may_match_flag = || {
        let starts_glob = |word: &Word| word.text.starts_with([STAR, ONE]);
        let operands = command.operands.iter().filter(|it| it.is_among_flags).filter_map(|it| command.word(it));
        let values = command.flags.iter().filter(|it| it.role != Some(Role::Exec)).filter_map(|it| it.value.as_ref());
        operands.chain(values).any(starts_glob)
    };
    let takes_any_word = entry.form.is_some_and(|form| form.read_only == ReadOnly::Always);
    // Versions of a program differ in which flags take a value, so a value that looks like a flag may be one.
    let swallows_flag = |flag: &Flag| {
        let is_flag = |word: &Word| {
            word.text.strip_prefix('-').is_some_and(|name| name.starts_with(|c: char| c == '-' || c.is_alphabetic()))
        };
        !matches!(flag.role, Some(Role::Pattern | Role::Pair))
            && flag.span.len() > 1
            && flag.value.as_ref().is_some_and(is_flag)
    };
    let may_swallow_flag = || !command.has_whole_flags && command.flags.iter().any(swallows_flag);
    // `git stash -- list` stashes a file.
    let has_clear_subcommands = command.operands.iter().take(entry.subcommands).all(|word| word.is_among_flags);
    command.flags.iter().all(is_listed)
        && has_clear_subcommands
        && !has_late_flag(command, entry)
        && (takes_any_word || !(command.may_hide_flags() || may_match_flag() || may_swallow_flag()))
}

/// BSD's programs end their flags at the first operand. To them `uniq a -c` writes `-c`, `compress a -c` replaces `a`,
/// and the script of `sed a -e p` is `a`.
fn has_late_flag(command: &Command, entry: &TableEntry) -> bool {
    let (Some(program), Some(first)) = (entry.program, command.operands.get(entry.subcommands)) else {
        return false;
    };
    let operands_do_harm = program.usual.operands.iter().any(|(role, _)| !role.is_harmless());
    let mut late = command.flags.iter().filter(|flag| !flag.is_wrapped && flag.span.start > first.position);
    late.any(|flag| operands_do_harm || flag.role == Some(Role::Sed))
}

/// Reads `NAME=value` as `env` and `sudo` take it: the name may be any text.
pub fn assignment(word: &Word) -> Option<Assignment> {
    let (name, value) = word.text.split_once('=').filter(|_| !word.splits)?;
    wild::is_known(name).then(|| Assignment { name: name.into(), value: word.with_text(value) })
}

/// Returns the commands that a value would hold if something ran it. This is a guess, and can only lead to a question.
pub fn possible_commands(word: &Word) -> Vec<Vec<Word>> {
    let is_separator = |character| matches!(character, ';' | '&' | '|' | '\n' | '(' | '`' | '=' | '!');
    let words =
        |phrase: &str| phrase.split_whitespace().map(|word| Word::from(word.trim_matches(['\'', '"', ')']))).collect();
    let has_program = |words: &Vec<Word>| words.first().is_some_and(|first| !first.text.contains(UNKNOWN));
    word.text.split(is_separator).map(words).filter(has_program).collect()
}
