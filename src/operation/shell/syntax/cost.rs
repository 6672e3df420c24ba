//! Estimates what shuck would spend on a script, before it is given one. It scans again for each bracket that is open
//! and for each substitution, and its own limits cover neither that nor a run of `time time …`.

/// No script this short can cost much.
const SHORT: usize = 256;
const MOST_PREFIXES: usize = 500;
/// A bracket that is open costs more, byte for byte, than a substitution does.
const BRACKET_WEIGHT: usize = 4;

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
