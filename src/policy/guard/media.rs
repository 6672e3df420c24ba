//! Tells pictures, sounds and PDFs from text, where JSON carries either in base64.
//!
//! Only the bytes decide, since a `mimeType` beside them can say anything.

use base64::{Engine, alphabet::STANDARD, engine::GeneralPurpose, engine::general_purpose::NO_PAD};
use serde_json::Value;

/// MCP and the hosts put base64 in members with these names.
const NAMES: [&str; 3] = ["data", "blob", "base64"];
/// Each format starts with one of these signatures, which `|` separates. MP4 has `ftyp` at its fifth byte instead.
const SIGNATURES: &[u8] = b"\x89PNG|\xFF\xD8\xFF|GIF8|RIFF|II*\0|MM\0*|%PDF-|ID3|\xFF\xFB|OggS|fLaC|\x1A\x45\xDF\xA3";
const BASE64: GeneralPurpose = GeneralPurpose::new(&STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));

pub fn is_media(name: &str, value: &Value) -> bool {
    value.as_str().is_some_and(|text| NAMES.contains(&name) && holds_media(text))
}

pub(super) fn holds_media(base64: &str) -> bool {
    let Some(bytes) = decode(base64) else { return false };
    SIGNATURES.split(|byte| *byte == b'|').any(|start| bytes.starts_with(start)) || bytes.get(4..8) == Some(b"ftyp")
}

/// Returns the text that a client would decode from this member for its model.
pub(super) fn encoded_text(name: &str, value: &Value) -> Option<String> {
    let bytes = decode(value.as_str().filter(|_| NAMES.contains(&name))?)?;
    (!bytes.contains(&0)).then(|| String::from_utf8_lossy(&bytes).into_owned())
}

/// Decodes as leniently as clients do, so that line breaks, wrong padding or a stray last digit hide no text.
fn decode(base64: &str) -> Option<Vec<u8>> {
    let mut digits = base64.trim_end().trim_end_matches('=').replace(['\r', '\n'], "");
    if digits.len() % 4 == 1 {
        digits.pop();
    }
    BASE64.decode(digits).ok()
}
