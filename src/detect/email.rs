//! Finds e-mail addresses in any script. Each is read outwards from its `@`, and never past another.

use std::ops::Range;

use super::plain::{after, before, part, span};

/// These end names such as `icon@2x.png`. None is a top-level domain.
const FILE_TYPES: [&str; 14] =
    ["png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css", "json", "txt", "tgz", "gz", "service", "socket"];
const LOGINS: [&str; 5] = ["ssh", "sftp", "ssh-copy-id", "autossh", "mosh"];

pub fn find(text: &str) -> Vec<Range<usize>> {
    let address = |(at, sign): (usize, &str)| {
        let domain = domain(after(text, at + sign.len()))?;
        let local = local_part(part(text, 0..at), domain.starts_with(is_unspaced));
        let range = at - local.len()..at + sign.len() + domain.len();
        (!local.is_empty() && !is_login(text, &range, local)).then_some(range)
    };
    text.match_indices('@').filter_map(address).collect()
}

/// In these scripts an address may touch the words around it: Thai, Lao, Myanmar, Khmer, Chinese, Japanese and Korean.
fn is_unspaced(c: char) -> bool {
    matches!(u32::from(c), 0xE01..=0xEFF | 0x1000..=0x109F | 0x1780..=0x17D3 | 0x3005 | 0x3041..=0x30FA | 0x30FC
        | 0x3400..=0x9FFF | 0xAC00..=0xD7A3 | 0xF900..=0xFAFF | 0xFF66..=0xFF9F | 0x20000..=0x323AF)
}

/// Combining marks and joiners count too, though they are not alphabetic themselves.
fn is_letter(c: char) -> bool {
    c.is_alphabetic()
        || is_unspaced(c)
        || matches!(u32::from(c), 0x300..=0x36F | 0x900..=0x963 | 0x970..=0xDFF | 0x200C)
}

fn local_part(text: &str, domain_is_unspaced: bool) -> &str {
    let is_joiner = |c| "._%+-'".contains(c);
    let (mut start, mut script) = (text.len(), None);
    for (offset, c) in text.char_indices().rev() {
        if is_joiner(c) || (domain_is_unspaced && c.is_numeric() && script.is_none()) {
            script = None;
        } else if !(is_letter(c) || c.is_numeric()) || *script.get_or_insert(is_unspaced(c)) != is_unspaced(c) {
            // The `n` of `\n` belongs to the escape.
            start += usize::from(c == '\\' && after(text, start).starts_with(['n', 'r', 't']));
            break;
        }
        start = offset;
    }
    after(text, start).trim_start_matches(['.', '\'', '-', '+', '%'])
}

fn domain(text: &str) -> Option<&str> {
    let name = part(text, 0..span(text, |c| is_letter(c) || c.is_numeric() || c == '-' || c == '.'));
    let mut labels = name.split('.').take_while(|label| !label.is_empty());
    let first = labels.next()?;
    let (mut start, mut top) = (first.len() + 1, None::<Range<usize>>);
    let is_number = |label: &str| label.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit());
    if is_number(first)
        && span(after(first, 1), |c| c.is_ascii_digit()) + 1 == first.len()
        && is_number(after(name, start))
    {
        return None;
    }
    for label in labels {
        let unspaced = label.starts_with(is_unspaced);
        if unspaced && top.clone().is_some_and(|top| part(name, top).is_ascii()) {
            break;
        }
        let length = if label.starts_with("xn--") {
            span(label, |c| c.is_ascii())
        } else {
            span(label, |c| is_letter(c) && is_unspaced(c) == unspaced)
        };
        if part(label, 0..length).chars().nth(1).is_some() {
            top = Some(start..start + length);
            if after(label, length).starts_with(is_letter) {
                break;
            }
        }
        start += label.len() + 1;
    }
    top.filter(|top| !FILE_TYPES.contains(&part(name, top.clone()))).map(|top| part(name, 0..top.end))
}

/// `git@host:path`, `ssh me@host` and `https://me@host` name an account on a machine.
fn is_login(text: &str, range: &Range<usize>, local: &str) -> bool {
    let path = after(text, range.end).strip_prefix(':');
    if path.is_some_and(|path| local == "git" || path.starts_with(['/', '~']) || is_relative_path(path)) {
        return true;
    }
    let lead = before(text, range.start, 96);
    let is_user_info = |rest: &str| rest.chars().all(|c| c.is_ascii_alphanumeric() || ":._-%".contains(c));
    if lead.rsplit_once('/').is_some_and(|(scheme, rest)| scheme.ends_with(":/") && is_user_info(rest)) {
        return true;
    }
    let mut may_be_value = true;
    for word in lead.rsplit([' ', '(', '`', '"']).filter(|word| !word.is_empty()) {
        if LOGINS.contains(&word) {
            return may_be_value;
        } else if !may_be_value && !word.starts_with('-') {
            break;
        }
        may_be_value = word.starts_with('-');
    }
    false
}

fn is_relative_path(text: &str) -> bool {
    text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "._-".contains(c)).starts_with('/')
}
