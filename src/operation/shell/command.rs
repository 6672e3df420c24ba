//! Splits one command into flags and operands, as its program would split it.

use std::{fmt, ops::Range, rc::Rc};

use super::{
    possible_folders::PossibleFolders,
    programs::{Form, Program, Role, TABLE, Trait},
    tree::Word,
};
use crate::{
    operation::{Folders, Path, wild},
    text::fold,
};

/// One program with its words, and what rules need to know of it.
pub struct Command {
    /// The program, and then its words.
    pub words: Vec<Word>,
    /// The program's name, as `program_name` gives it.
    pub name: String,
    pub flags: Vec<Flag>,
    /// The operands include subcommands.
    pub operands: Vec<Operand>,
    /// To this program, `-name` is one flag and not four.
    pub has_whole_flags: bool,
    /// Its operands are files and the like, in any order, with no subcommand first.
    pub has_plain_operands: bool,
    /// A variable or a flag on its line that changes what the program does, such as `PATH`.
    pub changed_by: Option<String>,
    /// Where the program is, if it is given by a path outside the system's folders.
    pub locations: Vec<Path>,
    pub is_read_only: bool,
    /// It does nothing but the reads, writes and deletes that follow it among the operations.
    pub only_changes_files: bool,
    /// The other commands that it stands for, as `npm t` does for `npm test`.
    pub spellings: Vec<Command>,
    /// The command that runs this one, and whose last words are this one's.
    pub wrapper: Option<Rc<Command>>,
    /// Where it works.
    pub(super) folders: PossibleFolders,
    /// Some of its words may be a command that it runs.
    pub may_wrap: bool,
    /// The values that may be commands, each split into words.
    pub possible_commands: Vec<Vec<Word>>,
    /// The position of the first word of the command that it wraps.
    pub payload: Option<usize>,
    /// The table's entries for the program and for its subcommand.
    pub(super) entries: [Option<&'static Program>; 2],
}

/// One flag of a command. Each letter of a cluster is a flag of its own.
pub struct Flag {
    /// The name has its dashes, and no value.
    pub name: String,
    pub value: Option<Word>,
    /// Which of the command's words it takes up. The letters of a cluster share theirs.
    pub span: Range<usize>,
    /// The table lists it by this name.
    pub is_known: bool,
    /// It comes before the subcommand, a target or a runner's command, and changes nothing that matters to a rule.
    pub is_skippable: bool,
    /// It belongs to the command that this one runs.
    pub is_wrapped: bool,
    pub(super) role: Option<Role>,
}

impl Flag {
    /// Returns true if it has a value that means the same wherever the flag comes, unlike that of `python -m`.
    pub fn takes_setting(&self) -> bool {
        self.value.is_some()
            && self.role.is_none_or(|role| !role.is_script() && !matches!(role, Role::Shell | Role::Exec))
    }
}

/// A word of a command that is neither a flag nor a flag's value.
pub struct Operand {
    pub position: usize,
    /// It follows an unknown flag, and may be that flag's value.
    pub may_be_value: bool,
    /// It comes where flags are still read.
    pub is_among_flags: bool,
}

/// What the table says of a command.
pub(super) struct TableEntry {
    pub program: Option<&'static Program>,
    pub form: Option<&'static Form>,
    /// How many of the operands are subcommands.
    pub subcommands: usize,
    /// The position of the first word of the command that it wraps.
    pub payload: Option<usize>,
}

/// Returns a program's name as strict rules know it: no folder, no letter case and no `.exe`.
pub fn program_name(word: &str) -> String {
    let name = fold(word.rsplit('/').next().unwrap_or(word));
    name.strip_suffix(".exe").unwrap_or(&name).to_owned()
}

impl Command {
    /// Parses a command that is only matched against strict rules.
    pub fn suspected(words: &[Word]) -> Self {
        Self::parse(words.to_vec()).0
    }

    /// Makes a command that is no program, and that no allow rule can name.
    pub(super) fn opaque(word: Word, variable: &str) -> Self {
        Self { name: String::new(), changed_by: Some(variable.into()), may_wrap: false, ..Self::parse(vec![word]).0 }
    }

    pub(super) fn parse(words: Vec<Word>) -> (Self, TableEntry) {
        let name = words.first().map(|word| program_name(&word.text)).unwrap_or_default();
        let program = TABLE.get(&name);
        let mut splitter = Splitter {
            words: &words,
            next: 1,
            root: program,
            entry: TableEntry { program, form: program.map(|program| &program.usual), subcommands: 0, payload: None },
            form_rank: usize::MAX,
            flags: Vec::new(),
            operands: Vec::with_capacity(words.len()),
            reads_flags: !program.is_some_and(|program| program.is(Trait::NoFlags)),
            after_unknown_flag: false,
            may_be_misread: false,
        };
        splitter.split();
        let has_whole_flags = splitter.has_whole_flags();
        let Splitter { flags, operands, entry, may_be_misread, .. } = splitter;
        let runs_module = flags.iter().any(|flag| flag.role == Some(Role::Module));
        let takes_files = program.is_some_and(|it| it.subcommands.is_empty() && !it.usual.operands.is_empty());
        let command = Self {
            name,
            flags,
            operands,
            has_whole_flags,
            has_plain_operands: takes_files && entry.payload.is_none(),
            changed_by: None,
            locations: Vec::new(),
            is_read_only: false,
            only_changes_files: false,
            spellings: Vec::new(),
            wrapper: None,
            folders: PossibleFolders::default(),
            may_wrap: may_be_misread || runs_module || entry.program.is_none_or(|program| program.is(Trait::MayWrap)),
            possible_commands: Vec::new(),
            payload: entry.payload,
            entries: [program, entry.program],
            words,
        };
        (command, entry)
    }

    pub fn word(&self, operand: &Operand) -> Option<&Word> {
        self.words.get(operand.position)
    }

    /// Tells whether these are two names of one flag. Returns `None` if the table gives no other name for either.
    pub fn are_aliases(&self, one: &str, other: &str) -> Option<bool> {
        let groups = self.entries.iter().flatten().flat_map(|program| &program.aliases);
        let mut groups = groups.filter(|names| names.has(one) || names.has(other)).peekable();
        groups.peek()?;
        Some(groups.any(|names| names.has(one) && names.has(other)))
    }

    /// Returns true if `flag` makes the value of the flag `name` count for nothing, as `-A` does to kubectl's `-n`.
    pub fn overrides(&self, flag: &Flag, name: &str) -> bool {
        let mut overrides = self.entries.iter().flatten().flat_map(|program| &program.overrides);
        overrides
            .any(|(own, others)| (own == name || self.are_aliases(own, name) == Some(true)) && others.has(&flag.name))
    }

    /// Returns the word after a flag that the table does not know, which is the flag's value if it takes one.
    pub fn possible_value(&self, flag: &Flag) -> Option<&Word> {
        let ends_word = self.words.get(flag.span.start)?.text.ends_with(flag.name.trim_start_matches('-'));
        self.words.get(flag.span.end).filter(|_| !flag.is_known && flag.value.is_none() && ends_word)
    }

    /// Returns true if an unknown word may turn out to be a flag.
    pub fn may_hide_flags(&self) -> bool {
        let is_unclear = |flag: &Flag| !wild::is_known(&flag.name) || flag.value.as_ref().is_some_and(|it| it.splits);
        self.operands.iter().any(|operand| operand.is_among_flags && self.word(operand).is_some_and(Word::may_be_flag))
            || self.flags.iter().any(is_unclear)
    }

    /// Returns the commands that run this one, from the nearest on.
    pub fn wrappers(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(self.wrapper.as_deref(), |command| command.wrapper.as_deref())
    }

    /// Returns the folders in which it may work, and each path that one of its words may name.
    pub fn places(&self, folders: &Folders) -> Vec<Path> {
        let operands = self.operands.iter().filter_map(|operand| self.word(operand));
        let values = self.flags.iter().filter(|flag| !flag.role.is_some_and(Role::is_no_path));
        let words = operands
            .chain(values.filter_map(|flag| flag.value.as_ref()))
            .filter(|word| !word.is_revision || word.is_known());
        let mut places = self.folders.folders().to_vec();
        places.extend((places.is_empty() || self.words.iter().any(|word| word.splits)).then(Path::unknown));
        for text in words.flat_map(|word| word.text.split('=')) {
            places.extend(self.folders.folders().iter().map(|folder| folders.resolve(folder, text, true)));
        }
        places.retain(|path| !path.is_stream());
        places
    }

    /// Returns the commands that it may run, if it is a wrapper that the table does not know.
    pub fn suspects(&self) -> impl Iterator<Item = &[Word]> {
        let starts = if self.may_wrap { 1..self.words.len() } else { 0..0 };
        starts.filter_map(|start| self.words.get(start..)).chain(self.possible_commands.iter().map(Vec::as_slice))
    }
}

struct Splitter<'a> {
    words: &'a [Word],
    next: usize,
    root: Option<&'static Program>,
    entry: TableEntry,
    /// The position of `entry.form` among the program's forms.
    form_rank: usize,
    flags: Vec<Flag>,
    operands: Vec<Operand>,
    reads_flags: bool,
    after_unknown_flag: bool,
    /// An unknown flag may have moved the subcommand or the wrapped command.
    may_be_misread: bool,
}

impl Splitter<'_> {
    fn is(&self, wanted: Trait) -> bool {
        self.entry.program.is_some_and(|program| program.is(wanted))
    }

    fn has_whole_flags(&self) -> bool {
        self.is(Trait::WholeFlags) || self.root.is_some_and(|root| root.is(Trait::WholeFlags))
    }

    fn split(&mut self) {
        while let Some(word) = self.words.get(self.next) {
            let position = self.next;
            self.next += 1;
            let text = word.text.as_str();
            let is_wrapped = self.entry.payload.is_some();
            let letters =
                text.strip_prefix('-').or_else(|| text.strip_prefix('+').filter(|_| self.is(Trait::PlusFlags)));
            match letters.filter(|letters| !letters.is_empty() && (self.reads_flags || is_wrapped)) {
                // It ends `find`'s options, and the expression goes on.
                Some("-") if self.is(Trait::Finds) => {}
                Some("-") => self.reads_flags = false,
                Some(long) if long.starts_with('-') || self.has_whole_flags() => self.long_flag(position, word),
                Some(letters) => self.cluster(position, word, letters),
                None if position == 1 && self.is(Trait::BundledFlags) && word.is_known() => {
                    text.chars().for_each(|letter| self.flag(position, format!("-{letter}"), None));
                }
                // `env -` and `su -` take it for a flag.
                None if text == "-" && self.reads_flags && self.role("--").is_some() => {
                    self.flag(position, "--".into(), None)
                }
                None => self.operand(position),
            }
        }
    }

    fn role(&self, name: &str) -> Option<Role> {
        let shared = self.root.filter(|root| root.is(Trait::SharedFlags));
        let mut programs = self.entry.program.into_iter().chain(shared).filter(|_| self.entry.payload.is_none());
        programs.find_map(|program| program.usual.flags.get(name).copied())
    }

    fn long_flag(&mut self, position: usize, word: &Word) {
        let (name, value) = match word.text.split_once('=') {
            Some((name, value)) => (name, Some(word.with_text(value))),
            None => (word.text.as_str(), None),
        };
        self.flag(position, name.into(), value);
    }

    fn cluster(&mut self, position: usize, word: &Word, letters: &str) {
        for (at, letter) in letters.char_indices() {
            let name = ['-', letter].into_iter().collect::<String>();
            let rest = letters.get(at + letter.len_utf8()..).unwrap_or_default();
            let ends_here =
                self.role(&name).map_or_else(|| rest.starts_with(|c: char| c.is_ascii_punctuation()), Role::takes_rest);
            if ends_here && !rest.is_empty() && !self.is(Trait::SeparateValues) {
                return self.flag(position, name, Some(word.with_text(rest)));
            }
            self.flag(position, name, None);
        }
    }

    fn flag(&mut self, position: usize, name: String, mut value: Option<Word>) {
        let known = if self.may_split(&name, value.as_ref()) { Some(Role::Opaque) } else { self.role(&name) };
        let (full_name, role) = match known {
            Some(role) => (None, Some(role)),
            None => self.unabbreviated(&name).unzip(),
        };
        self.choose_form(full_name.unwrap_or(&name));
        if value.is_none()
            && let Some(role) = role.filter(|role| role.arity() > 0)
        {
            let rest = self.words.get(self.next..).unwrap_or_default();
            let count = if role == Role::Exec { exec_length(rest) } else { role.arity().min(rest.len()) };
            value = count.checked_sub(1).and_then(|last| rest.get(last)).cloned();
            // A shortened flag may be another flag altogether, so its value is read as a word too.
            self.next += if known.is_some() { count } else { 0 };
        }
        self.after_unknown_flag = known.is_none() && (value.is_none() || role.is_some());
        let is_wrapped = self.entry.payload.is_some();
        let leads = self.entry.program.is_some_and(|program| !program.subcommands.is_empty());
        let starts_command = |(role, _): &(Role, bool)| role.is_payload() || *role == Role::Script;
        let wraps = self.entry.form.is_some_and(|form| form.operands.iter().any(starts_command));
        let is_known = known.is_some();
        self.may_be_misread |= !is_known && !is_wrapped && wraps;
        let is_skippable =
            (leads || self.is(Trait::Runner) || self.is(Trait::TakesTargets)) && known.is_some_and(Role::is_harmless);
        self.flags.push(Flag { name, value, span: position..self.next, is_known, is_skippable, is_wrapped, role });
    }

    /// To npm, `--silent=test` is `--silent test`. An unlisted flag may be a switch too.
    fn may_split(&self, name: &str, value: Option<&Word>) -> bool {
        let Some(value) = value.filter(|_| self.is(Trait::SplitsValues) && self.operands.is_empty()) else {
            return false;
        };
        let may_be_subcommand = value.text.chars().all(|c| c.is_ascii_alphabetic() || c == '-' || wild::is_hole(c));
        self.role(name)
            .map_or(may_be_subcommand && !matches!(&*value.text, "true" | "false"), |role| role == Role::Switch)
    }

    /// Finds the flag that a shortened name stands for. Of several that start so, one that does harm is taken.
    fn unabbreviated(&self, name: &str) -> Option<(&'static str, Role)> {
        let is_long = name.starts_with("--") && name.len() > 2;
        let program = self.entry.program.filter(|_| is_long && self.entry.payload.is_none())?;
        let candidates = program.usual.flags.iter().filter(|(full, _)| full.starts_with(name));
        candidates.min_by_key(|(full, role)| (role.is_harmless(), *full)).map(|(full, role)| (full.as_str(), *role))
    }

    fn choose_form(&mut self, flag: &str) {
        let forms =
            self.entry.program.filter(|_| self.entry.payload.is_none()).map_or(&[][..], |program| &program.forms);
        let chosen =
            forms.iter().enumerate().take(self.form_rank).find(|(_, form)| form.when.iter().any(|name| name == flag));
        if let Some((rank, form)) = chosen {
            self.form_rank = rank;
            self.entry.form = Some(form);
        }
    }

    fn operand(&mut self, position: usize) {
        let may_be_value = std::mem::take(&mut self.after_unknown_flag);
        let own = self.operands.len() - self.entry.subcommands;
        self.operands.push(Operand { position, may_be_value, is_among_flags: self.reads_flags });
        let (Some(program), Some(form), None) = (self.entry.program, self.entry.form, self.entry.payload) else {
            return;
        };
        let follows_values = || self.operands.iter().rev().skip(1).take(own).all(|operand| operand.may_be_value);
        if !program.subcommands.is_empty()
            && own < 8
            && follows_values()
            && let Some(subcommand) = self.words.get(position).and_then(|word| program.subcommand(&word.text))
        {
            self.entry = TableEntry {
                program: Some(subcommand),
                form: Some(&subcommand.usual),
                subcommands: self.operands.len(),
                payload: None,
            };
            self.form_rank = usize::MAX;
        } else if form.operands.get(own).is_some_and(|(role, _)| role.is_payload()) {
            self.entry.payload = Some(position);
            self.reads_flags = false;
        } else if program.is(Trait::OptionsFirst) && !may_be_value {
            self.reads_flags = false;
        }
    }
}

/// Counts the words of a `find -exec`, with the `;` or `+` that ends them.
fn exec_length(words: &[Word]) -> usize {
    let follows_path =
        |at: usize| at.checked_sub(1).and_then(|at| words.get(at)).is_some_and(|word| word.text.contains("{}"));
    let ends = |(at, word): (usize, &Word)| word.text == ";" || (word.text == "+" && follows_path(at));
    words.iter().enumerate().position(ends).map_or(words.len(), |end| end + 1)
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_WORDS: usize = 100;
        for (position, word) in self.words.iter().take(MOST_WORDS).enumerate() {
            f.write_str(if position == 0 { "" } else { " " })?;
            word.fmt(f)?;
        }
        Ok(())
    }
}
