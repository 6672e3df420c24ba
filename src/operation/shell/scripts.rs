//! Tells whether a word in a small language, such as a sed, awk or jq script, plainly neither writes nor runs anything.

use std::sync::LazyLock;

use regex::Regex;

use super::Command;
use crate::{operation::wild, pattern::built_in_regex};

/// Something that a sed script does besides editing its input.
pub enum SedEffect<'a> {
    Read(&'a str),
    Write(&'a str),
    /// The command is empty if sed runs the text that it edits.
    Run(&'a str),
}

/// Returns `None` if the script is not understood.
pub fn sed_effects(script: &str) -> Option<Vec<SedEffect<'_>>> {
    let (mut sed, mut effects) = (Sed(script), Vec::new());
    loop {
        sed.skip(|c| c.is_whitespace() || c == ';');
        if sed.0.is_empty() {
            return Some(effects);
        }
        sed.addresses()?;
        match sed.next()? {
            '{' | '}' | '=' | 'd' | 'D' | 'g' | 'G' | 'h' | 'H' | 'n' | 'N' | 'p' | 'P' | 'x' | 'z' | 'F' => {}
            'l' | 'q' | 'Q' => _ = sed.skip(|c| c == ' ' || c.is_ascii_digit()),
            ':' | 'b' | 't' | 'T' => {
                sed.skip(|c| c == ' ');
                // Versions of sed end a label at different characters, and all read a plain one alike.
                sed.skip(|c| c.is_alphanumeric() || c == '_');
                sed.0.chars().next().is_none_or(|c| matches!(c, ';' | '\n' | '}' | ' ')).then_some(())?;
            }
            '#' => _ = sed.line(),
            'a' | 'i' | 'c' => while sed.line().chars().rev().take_while(|c| *c == '\\').count() % 2 == 1 {},
            'r' | 'R' => effects.push(SedEffect::Read(sed.line())),
            'w' | 'W' => effects.push(SedEffect::Write(sed.line())),
            'e' => effects.push(SedEffect::Run(sed.line())),
            command @ ('s' | 'y') => {
                let delimiter = sed.next()?;
                sed.until(delimiter, command == 's')?;
                sed.until(delimiter, false)?;
                if sed.skip(|c| c.is_ascii_digit() || " gpiImMe".contains(c)).contains('e') {
                    effects.push(SedEffect::Run(""));
                }
            }
            _ => return None,
        }
    }
}

/// The rest of a sed script.
struct Sed<'a>(&'a str);

impl<'a> Sed<'a> {
    fn next(&mut self) -> Option<char> {
        let mut characters = self.0.chars();
        let next = characters.next()?;
        self.0 = characters.as_str();
        Some(next)
    }

    fn skip(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (skipped, rest) = self.0.split_at(self.0.find(|c| !wanted(c)).unwrap_or(self.0.len()));
        self.0 = rest;
        skipped
    }

    fn line(&mut self) -> &'a str {
        let line = self.skip(|c| c != '\n');
        self.next();
        line.trim_start()
    }

    fn addresses(&mut self) -> Option<()> {
        loop {
            self.skip(|c| c.is_ascii_digit() || wild::is_hole(c) || " \t$,~+!".contains(c));
            if !self.0.starts_with(['/', '\\']) {
                return Some(());
            }
            let delimiter = self.next().filter(|first| *first == '/').or_else(|| self.next())?;
            self.until(delimiter, true)?;
            self.skip(|c| matches!(c, 'I' | 'M'));
        }
    }

    fn until(&mut self, delimiter: char, has_classes: bool) -> Option<()> {
        if matches!(delimiter, '\\' | '\n' | '[' | ']') {
            return None;
        }
        loop {
            match self.next()? {
                '\\' => _ = self.next()?,
                '[' if has_classes => self.class()?,
                end if end == delimiter => return Some(()),
                _ => {}
            }
        }
    }

    fn class(&mut self) -> Option<()> {
        self.0 = self.0.strip_prefix('^').unwrap_or(self.0);
        self.0 = self.0.strip_prefix(']').unwrap_or(self.0);
        loop {
            match self.next()? {
                ']' => return Some(()),
                '\n' => return None,
                '[' if self.0.starts_with(['.', '=']) => return None,
                '[' if self.0.starts_with(':') => {
                    self.next();
                    self.skip(|c| c.is_ascii_lowercase());
                    self.0 = self.0.strip_prefix(":]")?;
                }
                _ => {}
            }
        }
    }
}

/// Telling a string from a regex takes awk's whole grammar, so this looks for danger in all the text.
pub fn is_plain_awk(script: &str) -> bool {
    const MOST_PRINTS: usize = 64;
    const DANGERS: [&str; 8] = ["system", "getline", "ENVIRON", "ARGV", "SYMTAB", "extension", "\\\n", "\r"];
    static INDIRECT: LazyLock<Regex> =
        LazyLock::new(|| built_in_regex(r"@\s*(?:include|load|namespace|[A-Za-z_][A-Za-z0-9_:]*\s*\()"));
    !DANGERS.iter().any(|danger| script.contains(danger))
        && (!script.contains('@') || !INDIRECT.is_match(script))
        && script.matches("print").count() <= MOST_PRINTS
        && script.match_indices("print").all(|(at, _)| prints_to_output(script.get(at..).unwrap_or_default()))
}

/// Returns true if the statement that starts here ends without a redirect.
fn prints_to_output(statement: &str) -> bool {
    let (mut characters, mut depth) = (statement.chars(), 0_usize);
    while let Some(character) = characters.next() {
        match character {
            '"' => {
                while let Some(inner) = characters.next().filter(|inner| *inner != '"') {
                    if inner == '\\' {
                        characters.next();
                    }
                }
            }
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            '/' | '#' => return !characters.as_str().contains(['>', '|']),
            '>' | '|' if depth == 0 => return false,
            ';' | '}' => return true,
            _ => {}
        }
    }
    true
}

/// Other options, such as `keyword` and `dotglob`, change what later words mean.
pub fn is_plain_shell_option(name: &str) -> bool {
    const PLAIN: &str = "pipefail errexit nounset xtrace verbose noglob noclobber errtrace functrace vi emacs";
    name.is_empty() || PLAIN.split(' ').any(|plain| plain == name)
}

/// In bash, `%n` sets the variable that its argument names.
pub fn printf_assigns(format: &str) -> bool {
    let is_modifier = |character: char| character.is_ascii_digit() || "-+ #'.*hjlLtz".contains(character);
    format.replace("%%", "").split('%').skip(1).any(|rest| rest.trim_start_matches(is_modifier).starts_with('n'))
}

/// Looks for an `e` among the options with no dash. With `-x`, the options with a dash are read the same way.
pub fn ps_shows_environment(command: &Command) -> bool {
    let has = |name: &str| command.flags.iter().any(|flag| flag.name == name);
    let mut is_value = false;
    (has("-e") && has("-x"))
        || command.operands.iter().filter_map(|operand| command.word(operand)).any(|word| {
            if std::mem::take(&mut is_value) {
                return false;
            }
            let (options, value) = word.text.split_once(['o', 'O', 'U', 'k']).unwrap_or((&word.text, "none"));
            is_value = value.is_empty();
            options.contains('e')
        })
}

/// For `%G?` and `%(signature)`, git runs gpg, which writes its own files and may fetch a key.
pub fn git_checks_signature(format: &str) -> bool {
    static SIGNATURE: LazyLock<Regex> =
        LazyLock::new(|| built_in_regex(r"%[-+ ]?G|(?:^|%\()-?(?:v:|version:)?\*?signature"));
    SIGNATURE.is_match(format)
}

pub fn is_plain_jq(filter: &str) -> bool {
    !reads_environment(filter) && !has_word(filter, "import") && !has_word(filter, "include")
}

pub fn reads_environment(script: &str) -> bool {
    ["env", "ENV", "ENVIRON"].iter().any(|word| has_word(script, word))
}

/// The word does not count as part of a longer name, a field such as `.env`, or a key such as `"env"`.
fn has_word(script: &str, word: &str) -> bool {
    let is_in_name = |character: char| character.is_alphanumeric() || character == '_';
    script.match_indices(word).any(|(at, _)| {
        let (before, after) = (script.get(..at).unwrap_or_default(), script.get(at + word.len()..).unwrap_or_default());
        !before.ends_with(|c| is_in_name(c) || c == '.' || c == '"') && !after.starts_with(is_in_name)
    })
}
