//! Tells where a value that follows a secret's name ends, and whether it is a secret at all.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    Care,
    plain::{after, part, span},
};
use crate::pattern::built_in_regex;

/// Matches a mask, or a variable that is not likely to be a password that starts with `$`.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| built_in_regex(r"^(?:\[[A-Z_]+\]|\$[A-Z_][A-Z0-9_]*|\$[0-9]|)$"));
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    built_in_regex(concat!(
        r"(?i-u)^(?:\$[a-z_][a-z0-9_]*|\$\{[ -~]*\}|\$\([ -~]*\)|\{[ -~]*\}|<[ -~]*>|%[a-z_]+%?|[*x.?]+|your[-_ ][a-z_ -]*",
        r"|null|nil|none|undefined|true|false|yes|no|str|string|int|bool|any|required|optional|redacted|include|omit)$",
    ))
});

/// Matches what manifests, settings and templates put under a secret's name.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    let number = r"v?[0-9]{1,4}(?:\.(?:[0-9]{1,4}|[x*])){1,2}(?:-(?:alpha|beta|rc|pre|next|canary|dev)[.0-9]*)?";
    let version = format!(r"(?:(?:[~^]|[~<>=]?[<>=]) ?(?:{number}|[0-9]{{1,3}})|{number})");
    let kinds = [
        &format!(r"{version}(?:[ ,|-]+{version})*|[0-9]{{1,2}}|latest|(?:workspace|catalog|npm|link|file):[ -~]*"),
        "(?i:read|write|read-?(?:only|write)|inherit|same-origin|enabled?|disabled?|on|off|auto|always|never)",
        // A template may come alone or after a scheme.
        r"(?i:(?:bearer|basic|token) )?(?:[#$%]?\{[ -~]*\}|\{\{|\$[A-Z_]+|%\(\w+\)s|%[sv]|\\\(\w+\))",
        r"(?i:bearer|basic) ?|\$env:\w+|@[A-Z_]+@|__[A-Z_]+__|!(?:Ref|Sub|GetAtt|vault|secret)",
        // These say where the secret is kept.
        r"(?:op://|vault:|ref\+\w+://|arn:aws:|os\.environ/|/run/secrets/|ENC\[)[ -~]*|env\(\w+\)",
        r"(?:var|local|secrets|process\.env)\.[\w.]+|[A-Z]+(?:_[A-Z]+)*_(?:TOKEN|SECRET|PASSWORD|KEY)",
    ];
    built_in_regex(&format!("(?-u)^(?:{})$", kinds.join("|")))
});
/// Words that a label or a message about a secret is likely to hold, in lower case.
const TOPICS: &str = "password passwords passphrase token tokens secret secrets key keys credentials cookie cookies \
                      authorization required invalid incorrect expired characters must please enter forgot reset \
                      passwort passe contraseña senha wachtwoord пароль 密码 パスワード 비밀번호";
const MOST_HARMLESS: usize = 256;

/// Returns true if a value under a secret's name is a version, a setting, a template or text for people.
pub fn is_harmless(value: &str) -> bool {
    value.len() <= MOST_HARMLESS && (HARMLESS.is_match(value) || is_interface_text(value))
}

/// `Forgot your password?` is interface text, and `correct horse battery staple` and `Password1` are not.
fn is_interface_text(value: &str) -> bool {
    let words = || value.split_whitespace().map(|word| word.trim_matches(|c| ".,:;!?…()".contains(c)));
    let is_word = |word: &str| {
        word.chars().all(|c| c.is_alphabetic() || "-'’/".contains(c))
            || word.chars().all(|c| c.is_ascii_digit())
            || (word.starts_with(['{', '%']) && HARMLESS.is_match(word))
    };
    let is_topic = |word: &str| {
        let word = word.to_lowercase();
        TOPICS.split(' ').any(|topic| word == topic || (!topic.is_ascii() && word.contains(topic)))
    };
    if !value.starts_with(|c: char| c.is_alphabetic() && !c.is_lowercase()) || !words().all(is_word) {
        return false;
    }
    match words().count() {
        1 => is_topic(value.trim_end_matches(':')),
        _ => words().any(is_topic),
    }
}

/// Returns true if the value at the start of `text` is a long mix of letters and digits.
pub fn starts_random(text: &str) -> bool {
    let value = text.bytes().skip_while(|byte| b"\\\"'".contains(byte));
    let value = value.take_while(|byte| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte)).take(MOST_HARMLESS);
    let turns = value.clone().zip(value.clone().skip(1)).filter(|(a, b)| a.is_ascii_digit() && b.is_ascii_alphabetic());
    value.count() >= 20 && turns.count() >= 2
}

/// Returns the length of the `f` in `f"…"`, or of its like in other languages.
pub fn string_prefix(text: &str) -> usize {
    let is_prefix = |it: &&str| text.strip_prefix(*it).is_some_and(|rest| rest.starts_with(['"', '\'']));
    ["f", "b", "r", "u", "$", "@"].into_iter().find(is_prefix).map_or(0, str::len)
}

/// Returns true if a value under a secret's name is something other than a secret.
pub fn stands_in(value: &str, care: Care) -> bool {
    is_placeholder(value, care) || (care == Care::Guard && is_harmless(value))
}

/// Returns true if the value only stands for a secret.
pub fn is_placeholder(value: &str, care: Care) -> bool {
    REFERENCE.is_match(value) || (care == Care::Guard && PLACEHOLDER.is_match(value))
}

/// A value as a text writes it.
pub struct Written {
    /// The range leaves out the quotes.
    pub range: Range<usize>,
    pub is_quoted: bool,
}

fn is_operator(c: char) -> bool {
    matches!(c, ';' | '|' | '&' | '<' | '>' | '(' | ')')
}

/// Reads the value at `start`. It ends before anything that a shell could run, so that a mask hides no command.
pub fn read(text: &str, start: usize) -> Written {
    let rest = after(text, start);
    let quote = ["\"", "'", "\\\"", "\\'"].into_iter().find(|quote| rest.starts_with(quote));
    let start = start + quote.map_or(0, str::len);
    let (rest, mut end) = (after(text, start), text.len() - start);
    let mut is_escaped = false;
    for (offset, c) in rest.char_indices() {
        let ahead = after(rest, offset);
        let closes = match quote {
            Some(quote) => !is_escaped && ahead.starts_with(quote),
            None => {
                c.is_whitespace()
                    || is_operator(c)
                    || "\"'，。".contains(c)
                    || ahead.starts_with("\\\"")
                    || ahead.starts_with("\\'")
            }
        };
        if closes || matches!(c, '`' | '\n' | '\r') || ahead.starts_with("$(") || ahead.starts_with("${") {
            end = offset;
            break;
        }
        is_escaped = c == '\\' && !is_escaped;
    }
    let mut value = part(rest, 0..end);
    // The quote may close a string and not open one, as in `echo "token="; reboot; echo ""`.
    let is_loose = |c: char| c.is_whitespace() || c == '"' || c == '\'';
    if value.starts_with(is_operator) || (value.contains([';', '|', '&', '>']) && value.contains(is_loose)) {
        value = part(value, 0..span(value, |c| !is_operator(c) && !is_loose(c)));
    }
    if quote.is_none() {
        value = value.trim_end_matches([',', '.', '\\']);
        value = if value.contains(['{', '[']) { value } else { value.trim_end_matches(['}', ']']) };
    }
    Written { range: start..start + value.trim_end().len(), is_quoted: quote.is_some() }
}

/// Returns true if an unquoted value is an expression, or the next word of a sentence.
pub fn is_code_or_prose(name: &str, separator: &str, value: &str, rest: &str) -> bool {
    let is_path = |text: &str| text.chars().all(|c| c.is_alphabetic() || c == '_' || c == '.');
    let head = value.split('[').next().unwrap_or_default();
    let is_call = rest.starts_with('(') && value.chars().all(|c| c.is_alphanumeric() || "_.:!".contains(c));
    let is_type = (separator.starts_with(": ") && rest.starts_with(" = "))
        || (value.contains("::") && value.split("::").all(is_path));
    if is_call || is_type || (head != value && is_path(head.trim_end_matches('!'))) {
        return true;
    }
    let ends_line = rest.is_empty() || rest.starts_with(['\n', '\r', '"', '\'']);
    is_path(value)
        && (value == name
            || separator.contains(" =")
            || separator.contains(":=")
            || (value.contains(['.', '_']) && Care::Guard.is_secret_name(value))
            || (!separator.contains('=') && !name.starts_with("--") && !ends_line))
}
