//! Tells pictures and sounds from text, where a result carries either in base64.

use serde_json::Value;

/// The members in which MCP and the hosts put base64.
const NAMES: [&str; 3] = ["data", "blob", "base64"];
/// How each format starts, and at which byte.
const SIGNATURES: [(usize, &[u8]); 13] = [
    (0, b"\x89PNG"),
    (0, b"\xFF\xD8\xFF"),
    (0, b"GIF8"),
    (0, b"RIFF"),
    (0, b"II*\0"),
    (0, b"MM\0*"),
    (0, b"%PDF-"),
    (0, b"ID3"),
    (0, b"\xFF\xFB"),
    (0, b"OggS"),
    (0, b"fLaC"),
    (0, b"\x1A\x45\xDF\xA3"),
    (4, b"ftyp"),
];

/// It goes by the bytes, since a `mimeType` beside them can say anything.
pub fn is_media(name: &str, value: &Value) -> bool {
    let start: Vec<_> = decoded(name, value).into_iter().flatten().take(8).collect();
    SIGNATURES.iter().any(|(at, signature)| start.get(*at..).is_some_and(|rest| rest.starts_with(signature)))
}

/// The text that a client would decode for its model.
pub fn encoded_text(name: &str, value: &Value) -> Option<String> {
    let bytes: Vec<_> = decoded(name, value)?.collect();
    Some(String::from_utf8_lossy(&bytes).into_owned()).filter(|text| !text.contains('\0'))
}

fn decoded(name: &str, value: &Value) -> Option<impl Iterator<Item = u8>> {
    let text = value.as_str().filter(|_| NAMES.contains(&name))?.trim_end().trim_end_matches('=');
    let digits = text.bytes().filter(|byte| !b"\r\n".contains(byte)).map(digit);
    let (mut bits, mut count) = (0_u16, 0);
    digits.clone().all(|digit| digit.is_some()).then(|| {
        digits.flatten().filter_map(move |digit| {
            (bits, count) = (bits << 6 | u16::from(digit), count + 6);
            count = u8::checked_sub(count, 8)?;
            Some((bits >> count) as u8)
        })
    })
}

fn digit(byte: u8) -> Option<u8> {
    match byte {
        b'A'..=b'Z' => Some(byte - b'A'),
        b'a'..=b'z' => Some(byte - b'a' + 26),
        b'0'..=b'9' => Some(byte - b'0' + 52),
        b'+' => Some(62),
        b'/' => Some(63),
        _ => None,
    }
}
