//! `email_domain`: matches the domains of the addresses in a text. Only a plain list of addresses can help to allow.

use std::sync::LazyLock;

use regex::Regex;

use super::{Fit, Side};
use crate::pattern::built_in_regex;

/// A list of addresses that every mailer reads alike: no quoted or routed local parts, no `@` outside an address.
static PLAIN_LIST: LazyLock<Regex> = LazyLock::new(|| {
    let address = r"[A-Za-z0-9._+'=-]+@[A-Za-z0-9](?:[A-Za-z0-9.-]*[A-Za-z0-9])?";
    let name = r#"(?:"[^"\\@<>\p{C}]*" *|[\p{L}\p{M}0-9 .'_-]*)"#;
    let entry = format!(" *(?:{address}|{name}<{address}>) *");
    built_in_regex(&format!("^{entry}(?:[,;]{entry})*[,;]? *$"))
});

/// `domains` are in lower case.
pub fn fit(text: &str, domains: &[String], side: Side) -> Fit {
    let mut listed = text.split('@').skip(1).map(|rest| {
        let host = rest.split(|c: char| !(c.is_alphanumeric() || c == '.' || c == '-')).next().unwrap_or_default();
        domains.iter().any(|domain| host.trim_end_matches('.').eq_ignore_ascii_case(domain))
    });
    match side {
        Side::Permissive => (PLAIN_LIST.is_match(text) && listed.all(|is_listed| is_listed)).into(),
        Side::Strict if listed.any(|is_listed| is_listed) => Fit::Yes,
        Side::Strict if text.trim().is_empty() || PLAIN_LIST.is_match(text) => Fit::No,
        Side::Strict => Fit::Maybe,
    }
}
