//! Finds keys by their format alone, with no name beside them.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use crate::{
    detect::plain::{part, starts_word},
    pattern::built_in_regex,
};

/// No format below is shorter.
const SHORTEST: usize = 19;
/// After a match that is no key, the search goes on inside it only if it is this short. That keeps it linear.
const MOST_REREAD: usize = 256;

/// How keys start, and what follows. A start that ordinary names share needs a stricter rest.
const FORMATS: [(&str, &str); 10] = [
    (
        "gh[pousr]_ github_pat_ GR1348941 xox[abeprs]- xapp- sk- [sr]k_live_ [sr]k_test_ AIza GOCSPX- pypi-Ag \
         do[opr]_v1_ shp(?:at|ca|pa|ss)_ hv[sbr]\\. AGE-SECRET-KEY- sb_secret_ dckr_[po]at_ lsv2_(?:pt|sk)_ tvly- \
         nvapi- pcsk_ lin_api_ figd_ tskey- glsa_ CCIPAT_ xkeysib- sq0(?:atp|csp)- pscale_(?:tkn|pw|oauth)_ PMAK- \
         sbp_(?:v0|oauth)_",
        r"[\w-]{16,}",
    ),
    // GitLab's, Google's and Doppler's may have several parts.
    (
        r"gl(?:pat|rtr?|dt|ptt|cbt|ft|imt|agent|oas|soat|ffct)- ya29\.(?:[a-z]\.)? dp\.(?:pt|st|sa|ct)\.(?:\w{1,35}\.)?",
        r"[\w-]{16,}(?:\.[\w-]+)*",
    ),
    ("whsec_ sntry[su]_ glc_ ops_eyJ ATATT3 fm2_", r"[\w+/-]{16,}(?:=+[\w+/-]+)*=*"),
    // These are a service account's file and a private key's first line, in base64.
    (
        "ewogICJ0eXBlIjogInNlcnZpY2VfYWNjb3Vud eyJ0eXBlIjoic2VydmljZV9hY2NvdW50 LS0tLS1CRUdJTiBQUklWQVRFIEtFW \
         LS0tLS1CRUdJTiB(?:SU0EgUFJJVkFURS|FQyBQUklWQVRF|PUEVOU1NIIFBSSVZBVEU)",
        r"[\w+/]{16,}=*",
    ),
    ("npm_ hf_ gsk_ xai- r8_ sbp_ pplx- ntn_ nfp_ bkua_ rubygems_ pul- napi_ csk- sk_", "[A-Za-z0-9]{30,}"),
    ("dapi", r"[0-9a-f]{32}(?:-[0-9])?\b"),
    ("AKIA ASIA", r"[A-Z0-9]{16}\b"),
    (r"SG\.[\w-]{22}\. 1//0 pat[A-Za-z0-9]{14}\.", r"[\w-]{40,}"),
    (r"hooks\.slack\.com/(?:services|workflows|triggers)/ discord(?:app)?\.com/api/webhooks/", r"[\w/-]{24,}"),
    // Telegram's and Microsoft's have their mark in the middle.
    (r"(?:bot)?[0-9]{8,10}:AA [\w~.-]{3}[0-9]Q~ [A-Za-z0-9]{52}JQQJ9", r"[\w~.-]{26,}[\w~-]"),
];

static KEY: LazyLock<Regex> = LazyLock::new(|| {
    let formats = FORMATS.map(|(starts, rest)| format!("(?:{}){rest}", starts.replace(' ', "|")));
    built_in_regex(&format!("(?-u){}", formats.join("|")))
});

/// There are too many formats for the regex engine to skip ahead by their starts, so it gets only the long words.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(word) = next_long_word(text, at) {
        at = word.start;
        while let Some(key) = KEY.find_at(part(text, 0..word.end), at) {
            let is_key = starts_word(text, key.start()) && !is_phrase(key.as_str());
            found.extend(is_key.then(|| key.range()));
            at = if is_key || key.len() > MOST_REREAD { key.end() } else { key.start() + 1 };
        }
        at = word.end;
    }
    found
}

/// It reads each stretch from its end, and so skips most bytes of ordinary text.
fn next_long_word(text: &str, mut start: usize) -> Option<Range<usize>> {
    let is_gap = |byte: &u8| !matches!(byte, b'+' | b'-'..=b':' | b'=' | b'A'..=b'Z' | b'_' | b'a'..=b'z' | b'~');
    let bytes = text.as_bytes();
    while let Some(gap) = bytes.get(start..start + SHORTEST)?.iter().rposition(is_gap) {
        start += gap + 1;
    }
    let rest = bytes.get(start..)?;
    Some(start..start + rest.iter().position(is_gap).unwrap_or(rest.len()))
}

/// Returns true for plain words, as in `sk-learn-compatible-models` or `xoxb-your-bot-token-here`.
fn is_phrase(key: &str) -> bool {
    key.split(['-', '_', '.']).all(|word| word.len() < 16 && word.bytes().all(|byte| byte.is_ascii_lowercase()))
}
