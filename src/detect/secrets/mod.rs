//! Finds secrets in text by their format, by the name before them, or by the option that takes them.

mod keys;

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    Care, MASK,
    names::{is_count, is_name_character},
    plain::{after, before, part, span},
    values::{self, Written},
};
use crate::pattern::built_in_regex;

/// After a value that is no secret, the search goes on inside it only if it is this short. That keeps it linear.
const MOST_REREAD: usize = 64;
const MOST_NAME: usize = 64;
const SHORT: usize = 512;

// Each starts with literal text, which the regex engine finds at several GB/s.
const JWT_PATTERN: &str = r"(?-u)eyJ[\w-]{8,}\.[\w-]*\.[\w-]*(?:\.[\w-]+){0,2}";
const URL_PATTERN: &str = r#"://[^ \t\r\n/:@"'`;|(<>]*:[^ \t\r\n/"'`;|(<>]+@"#;
// These two run on lower case.
const NAME_PATTERN: &str = concat!(
    "pass(?:w(?:or)?ds?|phrase)?|pwd|secrets?|tokens?|credentials?|authorization|cookies?|key(?:s|_?id)?|bearer",
    "|signature=|sig=|auth=|jwt",
);
const PROGRAM_PATTERN: &str = "curl|mysql|mariadb|sshpass|redis-cli|docker login";

static JWT: LazyLock<Regex> = LazyLock::new(|| built_in_regex(JWT_PATTERN));
static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| {
    let (gap, label, base64) = (r"(?:\s|\\[nr])", "[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----", "[A-Za-z0-9+/=]");
    let header = r"(?:Proc-Type|DEK-Info|Version|Comment): [\w,.:/-]+(?: v[\d.]+)?";
    built_in_regex(&format!(
        "(?-u)-----BEGIN {label}(?:{gap}*{header})*\
         (?:(?:{gap}*{base64}{{16,}})+(?:{gap}+{base64}+={{1,2}})??(?:{tail})?|{tail})",
        tail = format!("{gap}*{base64}+(?:{gap}+={base64}+)?{gap}*-----END {label}|{gap}*-----END {label}"),
    ))
});
static URL_PASSWORD: LazyLock<Regex> = LazyLock::new(|| built_in_regex(URL_PATTERN));
static NAME: LazyLock<Regex> = LazyLock::new(|| built_in_regex(NAME_PATTERN));
static PROGRAM: LazyLock<Regex> = LazyLock::new(|| built_in_regex(PROGRAM_PATTERN));
/// Matches wherever one of the above does. On a short text, one pass costs less than starting five.
static ANY: LazyLock<Regex> = LazyLock::new(|| {
    let words = format!("(?i-u:{NAME_PATTERN}|{PROGRAM_PATTERN})");
    built_in_regex(&format!("(?:{JWT_PATTERN})|-----BEGIN |{URL_PATTERN}|{words}"))
});

/// Returns the ranges in order. None overlaps another.
pub fn find(text: &str, care: Care) -> Vec<Range<usize>> {
    let found = keys::find(text);
    if found.is_empty() && text.len() <= SHORT && !ANY.is_match(text) {
        return found;
    }
    let lower = text.to_ascii_lowercase();
    let mut search = Search { text, care, found };
    search.formats();
    let mut at = 0;
    while let Some(word) = NAME.find_at(&lower, at) {
        at = search.named(word.range(), word.as_str()).unwrap_or_default().max(word.end());
    }
    at = 0;
    while let Some(program) = PROGRAM.find_at(&lower, at) {
        at = search.command(program.start()).max(program.end());
    }
    search.found.sort_by_key(|range| range.start);
    search.found.dedup_by(|next, last| {
        let overlaps = next.start <= last.end;
        last.end = if overlaps { last.end.max(next.end) } else { last.end };
        overlaps
    });
    search.found
}

/// Returns true if some option of this program takes a password.
pub fn takes_password(program: &str) -> bool {
    program.len() <= MOST_NAME && PROGRAM.is_match(program)
}

struct Search<'a> {
    text: &'a str,
    care: Care,
    found: Vec<Range<usize>>,
}

impl Search<'_> {
    fn formats(&mut self) {
        let text = self.text;
        self.found.extend(JWT.find_iter(text).chain(PRIVATE_KEY.find_iter(text)).map(|found| found.range()));
        for login in URL_PASSWORD.find_iter(text) {
            let user = span(after(login.as_str(), 1), |c| c != ':');
            self.keep(login.start() + user + 2..login.end() - 1);
        }
    }

    /// Records the value unless it is a placeholder. Returns the offset at which the search goes on.
    fn keep(&mut self, range: Range<usize>) -> usize {
        let value = part(self.text, range.clone());
        let is_variable = value.starts_with("${") && value.ends_with('}');
        if is_variable || values::is_placeholder(value, self.care) {
            return resume(&range);
        }
        self.found.push(range.clone());
        range.end
    }

    /// Reads the value after a name that ends in `ending`.
    fn named(&mut self, word: Range<usize>, ending: &str) -> Option<usize> {
        let text = self.text;
        let lead = before(text, word.start, MOST_NAME).trim_end_matches(is_name_character);
        let start = word.start - (before(text, word.start, MOST_NAME).len() - lead.len());
        let end = word.end + span(after(text, word.end), |c| c.is_ascii_digit());
        let (name, rest) = (part(text, start..end), after(text, end));
        if ending == "bearer" {
            let start = end + span(rest, |c| c == ' ');
            let length =
                (start > end).then(|| span(after(text, start), |c| is_name_character(c) || ".~+/=".contains(c)))?;
            let token = part(text, start..start + length).trim_end_matches('.');
            let is_word = token.len() < 20 && after(token, 1).chars().all(char::is_lowercase);
            let is_assignment = token.trim_end_matches('=').contains('=');
            return (token.len() >= 8 && !is_word && !is_assignment).then(|| self.keep(start..start + token.len()));
        }
        if ending.ends_with('=') || (name == "key" && rest.starts_with('=')) {
            let start = lead.ends_with(['?', '&']).then_some(word.end + usize::from(name == "key"))?;
            let range = values::read(text, start).range;
            return (range.len() >= 16).then(|| self.keep(range));
        }
        let separator = part(rest, 0..self.separator(name, lead, rest)?);
        let is_spaced_key = ending.starts_with("key") && self.care.is_secret_name(before(text, end, name.len() + 8));
        let is_login = name.eq_ignore_ascii_case("pwd") && lead.ends_with(';');
        let is_named = Care::Guard.is_secret_name(name)
            || (self.care == Care::Record && name != "PWD" && self.care.is_secret_name(name));
        // `/etc/passwd: ` starts a message about a file.
        let is_file = lead.ends_with('/') && separator.starts_with(':') && name == "passwd";
        // `STRIPE_KEY` and `SORT_KEY` are told apart by their values.
        let is_random_key = || {
            ending == "key"
                && Care::Guard.is_secret_variable(name)
                && values::starts_random(after(rest, separator.len()))
        };
        ((is_named || is_spaced_key || is_login || is_random_key()) && !is_file)
            .then(|| self.value(name, separator, end + separator.len()))
    }

    /// Returns the length of what lies between a name and its value.
    fn separator(&self, name: &str, lead: &str, rest: &str) -> Option<usize> {
        let blank = |c| c == ' ' || c == '\t';
        let closed = rest.trim_start_matches(['\\', '"', '\'', ']']);
        let sign = closed.trim_start_matches(blank);
        let value = if let Some(value) = sign.strip_prefix(',') {
            let opens = lead.strip_suffix(['"', '\''])?.trim_end_matches(['\\', ' ']).ends_with(['[', '(']);
            let is_pair = (opens || name.starts_with("--")) && self.care.names_pair(name);
            Some(value).filter(|value| is_pair && value.trim_start().starts_with(['"', '\'', '\\']))?
        } else if let Some(value) = ["=>", ":=", "=", ":"].iter().find_map(|it| sign.strip_prefix(it)) {
            // `TOKEN= make` runs `make`, and `token == x` and `token::x` set nothing.
            let is_empty = rest.starts_with("= ") && !value.trim_start().starts_with(['"', '\'']);
            Some(value).filter(|value| !is_empty && !value.starts_with(['=', ':']))?
        } else {
            Some(sign).filter(|sign| name.starts_with("--") && rest.starts_with(blank) && !sign.starts_with('-'))?
        };
        Some(rest.len() - value.trim_start_matches(blank).len())
    }

    fn value(&mut self, name: &str, separator: &str, start: usize) -> usize {
        let text = self.text;
        let is_mask =
            |rest: &str| rest.trim_start_matches(|c: char| c.is_ascii_uppercase() || c == '_').starts_with(']');
        if let Some(list) = after(text, start).strip_prefix('[') {
            return if is_mask(list) { start } else { self.list(start + 1) };
        }
        // In a shell's `TOKEN=f"…"`, the letter is part of the value.
        let start = if separator == "=" { start } else { start + values::string_prefix(after(text, start)) };
        let Written { mut range, is_quoted } = values::read(text, start);
        let first_word = part(text, range.clone()).split(' ').next().unwrap_or_default();
        let has_scheme =
            ["bearer", "basic", "token", "bot", "apikey"].iter().any(|it| first_word.eq_ignore_ascii_case(it));
        let gap = span(after(text, range.start + first_word.len()), |c| c == ' ');
        // In `TOKEN=basic reboot`, the second word is a command.
        let has_scheme = has_scheme && gap > 0 && (is_quoted || !separator.contains('='));
        if has_scheme {
            let start = range.start + first_word.len() + gap;
            range = if is_quoted { start.min(range.end)..range.end } else { values::read(text, start).range };
        }
        let (value, rest) = (part(text, range.clone()), after(text, range.end));
        let is_code = !is_quoted && !has_scheme && values::is_code_or_prose(name, separator, value, rest);
        let opens_object = !is_quoted && value == "{";
        let is_harmless = self.care == Care::Guard && (is_code || values::is_harmless(value));
        if is_count(name, value) || opens_object || is_harmless || (is_code && rest.starts_with('(')) {
            return resume(&range);
        }
        let mut end = self.keep(range.clone());
        if name.eq_ignore_ascii_case("cookie") {
            end = end.max(self.more_cookies(range.end));
        }
        end
    }

    fn more_cookies(&mut self, mut end: usize) -> usize {
        let text = self.text;
        while let Some(pair) = after(text, end).strip_prefix("; ")
            && let Some(value) = pair.trim_start_matches(is_name_character).strip_prefix('=')
        {
            let range = values::read(text, text.len() - value.len()).range;
            end = range.end;
            self.keep(range);
        }
        end
    }

    fn list(&mut self, mut at: usize) -> usize {
        let text = self.text;
        loop {
            at += span(after(text, at), char::is_whitespace);
            let Written { range, is_quoted } = values::read(text, at);
            let item = part(text, range.clone());
            if item.is_empty() || item.starts_with('{') {
                return resume(&range);
            }
            at = range.end + span(after(text, range.end), |c| "\\\"'".contains(c));
            if (is_quoted || self.care == Care::Record) && !item.starts_with(MASK) {
                self.keep(range);
            }
            if !after(text, at).starts_with(',') {
                return at;
            }
            at += 1;
        }
    }

    /// Reads options such as `curl -u me:…` and `mysql -p…`, to the end of the line.
    fn command(&mut self, start: usize) -> usize {
        let text = self.text;
        let (mut at, mut program, mut taken, mut quote) = (start, "", 0, None);
        for piece in after(text, start).split_inclusive([' ', '\t', '\n', ';', '|']) {
            let (word, next) = (piece.trim_end_matches([' ', '\t', '\n', ';', '|']), at + piece.len());
            let options: &[&str] = match program {
                "curl" => &["--user=", "--user", "--proxy-user", "-u", "-U", "-su"],
                "mysql" | "mysqldump" | "mysqladmin" | "mysqlimport" | "mariadb" | "mariadb-dump" => &["-p"],
                "sshpass" | "login" => &["-p"],
                "redis-cli" => &["-a"],
                _ => &[],
            };
            let option = options.iter().find(|it| word == **it || (word.starts_with(*it) && **it != "--user"));
            if let Some(option) = option.filter(|_| at >= taken) {
                // `mysql -p shop` asks for the password, and opens `shop`.
                let is_apart = word == *option && !program.starts_with('m');
                let start = if is_apart { next + span(after(text, next), |c| c == ' ') } else { at + option.len() };
                let mut range = values::read(text, start).range;
                taken = range.end;
                if program == "curl" {
                    range.start =
                        part(text, range.clone()).find(':').map_or(range.end, |colon| range.start + colon + 1);
                }
                self.keep(range);
                program = if program == "sshpass" { "" } else { program };
            } else if !word.starts_with('-') {
                let name = word.rsplit(['/', '(', '`', '"', '\'']).next().unwrap_or_default();
                let is_program = name.chars().all(is_name_character) && takes_password(name);
                if is_program || (name == "login" && before(text, at, 7) == "docker ") {
                    program = name;
                }
            }
            at = next;
            quote = piece.matches(['"', '\'']).fold(quote, |open, mark| match open {
                None => Some(mark),
                Some(open) => (open != mark).then_some(open),
            });
            if piece.ends_with('\n') && !word.ends_with('\\') {
                break;
            } else if quote.is_none() && (piece.ends_with([';', '|']) || word == "&&") {
                program = "";
            }
        }
        at
    }
}

fn resume(value: &Range<usize>) -> usize {
    if value.len() > MOST_REREAD { value.end } else { value.start }
}
