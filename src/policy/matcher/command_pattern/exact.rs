//! How allow rules match a command: only as it is written, and only through what is known to be harmless.

use super::{CommandPattern, FlagPattern, Part, Program, is_folder};
use crate::{
    operation::{
        Access, Command, Flag, Folders, Word,
        wild::{HOME, UNKNOWN},
    },
    policy::matcher::{Fit, Glob, Side, path_pattern::Place},
};

impl CommandPattern {
    pub(super) fn matches_exactly(&self, command: &Command, folders: &Folders) -> bool {
        if !command.is_plain || !self.programs.iter().any(|program| program.is(command, folders)) {
            return false;
        }
        let has_words = self.parts.iter().any(|part| matches!(part, Part::Word(_)));
        let flags = || command.flags.iter().filter(|flag| !flag.is_wrapped || has_words);
        let has = |choice: &FlagPattern| match choice.letters(command).filter(|_| choice.value.is_none()) {
            Some(mut letters) => letters.all(|letter| flags().any(|flag| flag.name.chars().eq(['-', letter]))),
            None => flags().any(|flag| choice.is(flag, command)),
        };
        let Some(end) = self.end_of_words(command) else { return false };
        self.flag_parts().all(|choices| choices.iter().any(has))
            && (!self.needs_more || command.words.len() > end)
            && (!self.is_whole || self.skip_flags(command, end) >= command.words.len())
    }

    fn flag_parts(&self) -> impl Iterator<Item = &[FlagPattern]> {
        self.parts
            .iter()
            .filter_map(|part| if let Part::Flag(choices) = part { Some(choices.as_slice()) } else { None })
    }

    /// Where the command goes on after the pattern's last word. Nothing else may come before or between those words,
    /// so that `python -m pytest` does not match `python evil.py -m pytest`.
    fn end_of_words(&self, command: &Command) -> Option<usize> {
        let (mut next, mut flag_before) = (1, None);
        for part in &self.parts {
            match part {
                Part::Flag(choices) => flag_before = Some(choices),
                Part::Word(choices) => {
                    let at = match flag_before.take() {
                        Some(flags) => {
                            let end = self.skip_flags(command, next);
                            let is_it = |flag: &&Flag| {
                                (next..end).contains(&flag.span.start) && flags.iter().any(|it| it.names(flag, command))
                            };
                            command.flags.iter().rfind(is_it)?.span.start + 1
                        }
                        None => self.skip_flags(command, next),
                    };
                    command.words.get(at).filter(|word| choices.iter().any(|choice| is_word(choice, word)))?;
                    next = at + 1;
                }
            }
        }
        Some(next)
    }

    /// The first word from `start` on that is not a flag of the pattern's, or a harmless one before a subcommand.
    fn skip_flags(&self, command: &Command, start: usize) -> usize {
        let is_expected = |flag: &Flag| {
            let is_clear = flag.value.as_ref().is_none_or(|value| !value.splits && !value.is_glob());
            is_clear && (flag.is_skippable || self.flag_parts().flatten().any(|choice| choice.names(flag, command)))
        };
        let mut next = start;
        let mut flags = command.flags.iter().skip_while(|flag| flag.span.start < start).peekable();
        while let Some(first) = flags.peek().filter(|flag| flag.span.start == next) {
            let (word, mut end) = (first.span.start, next);
            while let Some(flag) = flags.next_if(|flag| flag.span.start == word) {
                if !is_expected(flag) {
                    return next;
                }
                end = flag.span.end;
            }
            next = end;
        }
        next
    }
}

impl Program {
    fn is(&self, command: &Command, folders: &Folders) -> bool {
        let Some(word) = command.words.first().filter(|word| word.is_known()) else { return false };
        match self {
            Self::Named(name) if name.text() == "*" => true,
            Self::Named(name) => {
                command.locations.is_empty() && name.matches(word.text.rsplit('/').next().unwrap_or_default())
            }
            Self::At(_) if is_folder(&word.text) => false,
            Self::At(patterns) => {
                let system =
                    (command.locations.is_empty() && word.text.starts_with('/')).then(|| folders.cwd.join(&word.text));
                let mut places = command
                    .locations
                    .iter()
                    .chain(&system)
                    .map(|path| Place::new(path, Access::Read, folders, Side::Permissive))
                    .peekable();
                places.peek().is_some()
                    && places.all(|place| patterns.iter().any(|pattern| pattern.fit(&place) == Fit::Yes))
            }
        }
    }
}

impl FlagPattern {
    /// Whether the flag is this one, or one of this cluster's.
    fn names(&self, flag: &Flag, command: &Command) -> bool {
        match self.letters(command).filter(|_| self.value.is_none()) {
            Some(mut letters) => letters.any(|letter| flag.name.chars().eq(['-', letter])),
            None => self.is(flag, command),
        }
    }

    fn is(&self, flag: &Flag, command: &Command) -> bool {
        let written = command.words.get(flag.span.start).map_or("", |word| &word.text);
        match (&self.value, written.split_once('=')) {
            // `--dry-run=none` is not `--dry-run`.
            (None, Some(_)) if self.name.is_literal() => false,
            (None, _) => self.name.fit(&flag.name) == Fit::Yes && !flag.name.contains(UNKNOWN),
            (Some(wanted), Some((name, value))) => self.name.matches(name) && is_word(wanted, &value.into()),
            (Some(wanted), None) => {
                self.name.matches(&flag.name) && flag.value.as_ref().is_some_and(|value| is_word(wanted, value))
            }
        }
    }
}

/// A glob stands for no flag, and for no way out of the folder that it names.
fn is_word(pattern: &Glob, word: &Word) -> bool {
    let text = if word.text.starts_with(HOME) { &word.text.replacen(HOME, "~", 1) } else { &word.text };
    let escapes = || text.starts_with('-') || text.contains(UNKNOWN) || text.split('/').any(|name| name == "..");
    !word.splits && pattern.fit(text) == Fit::Yes && (pattern.is_literal() || !escapes())
}
