//! Estimates what shuck would spend on a script, before it is given one. It scans again for each bracket that is open
//! and for each substitution, and its own limits cover neither that nor a run of `time time …`.

/// No script this short can cost much.
const SHORT: usize = 256;
const MOST_PREFIXES: usize = 500;
/// A bracket that is open costs more, byte for byte, than a substitution does.
const BRACKET_WEIGHT: usize = 4;

/// Only the parser can tell what is quoted after one of these, unless it starts quoted text or a comment.
const SPECIAL: [char; 10] = ['\'', '#', '<', '"', '\\', '$', '`', '(', '[', '{'];

/// Returns a bound on the words, their parts and the operators. Text that is surely quoted counts once.
pub fn tokens(source: &str) -> usize {
    let (mut count, mut rest) = (0, source);
    while let Some((plain, special)) = rest.find(SPECIAL).and_then(|start| rest.split_at_checked(start)) {
        let before = source.get(..source.len() - special.len()).unwrap_or_default();
        let starts_word = before.is_empty() || before.ends_with([' ', '\n']);
        let end = match special.chars().next() {
            Some('\'') => special.match_indices('\'').nth(1).map(|(quote, _)| quote),
            Some('#') if starts_word => special.find('\n'),
            _ => None,
        };
        count += signs(plain) + 1;
        match end.and_then(|end| special.get(end + 1..)) {
            Some(after) => rest = after,
            None => return count + around_here_document(special).unwrap_or_else(|| signs(special)),
        }
    }
    count + signs(rest)
}

/// Counts text that starts with a quoted here-document, but not its body. That ends no sooner than its delimiter comes.
fn around_here_document(text: &str) -> Option<usize> {
    let (line, body) = text.strip_prefix("<<")?.split_once('\n')?;
    let (delimiter, rest_of_line) = line.trim_start_matches(' ').strip_prefix('\'')?.split_once('\'')?;
    let after = body.get(body.find(delimiter)?..)?;
    (!rest_of_line.contains(SPECIAL)).then(|| signs(line) + signs(after))
}

fn signs(text: &str) -> usize {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte) || !byte.is_ascii();
    let pairs = std::iter::once(0).chain(text.bytes()).zip(text.bytes());
    pairs.filter(|(previous, byte)| !is_in_word(byte) && (*previous, *byte) != (b' ', b' ')).count()
}

/// Returns roughly the number of bytes that shuck may scan again.
pub fn rescans(source: &str) -> usize {
    if source.len() <= SHORT {
        return 0;
    }
    let joined = source.replace("\\\n", "");
    let words = joined.split(|character: char| !character.is_ascii_alphanumeric());
    if words.filter(|word| matches!(*word, "time" | "coproc")).count() > MOST_PREFIXES {
        return usize::MAX;
    }
    // Each open bracket keeps the quote that it is in, so that a quoted one does not close it.
    let (mut open, mut quote, mut previous) = (Vec::new(), 0_u8, 0);
    let (mut substitutions, mut bytes_in_brackets) = (0_usize, 0_usize);
    for byte in joined.bytes() {
        substitutions +=
            usize::from(matches!((previous, byte), (b'$' | b'<' | b'>' | b'(', b'(') | (b'<', b'<') | (_, b'`')));
        match byte {
            b'(' => open.push((b')', quote)),
            b'[' => open.push((b']', quote)),
            b'{' => open.push((b'}', quote)),
            _ if previous == b'\\' => {}
            b'\'' | b'"' if quote == 0 || quote == byte => quote ^= byte,
            _ => _ = open.pop_if(|last| *last == (byte, quote)),
        }
        bytes_in_brackets = bytes_in_brackets.saturating_add(open.len());
        previous = byte;
    }
    substitutions.saturating_mul(source.len()).saturating_add(bytes_in_brackets.saturating_mul(BRACKET_WEIGHT))
}
