//! The built-in detectors.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;
use strum::{EnumString, IntoStaticStr, VariantNames};

use super::secrets;
use crate::text::built_in_regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Detector {
    Email,
    Phone,
    CreditCard,
    Ssn,
    Iban,
    Secret,
    Injection,
}

static EMAIL: LazyLock<Regex> = LazyLock::new(|| built_in_regex(r"[A-Za-z0-9._%+-]+@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}"));
static PHONE: LazyLock<Regex> =
    LazyLock::new(|| built_in_regex(r"(?-u)\+\d(?:[ .-]?\d){7,14}\b|(?:\(\d{3}\) ?|\b\d{3}[.-])\d{3}[.-]\d{4}\b"));
static CARD: LazyLock<Regex> = LazyLock::new(|| built_in_regex(r"(?-u)\b[2-6](?:[ -]?\d){12,18}\b"));
static SSN: LazyLock<Regex> = LazyLock::new(|| built_in_regex(r"(?-u)\b\d{3}-\d{2}-\d{4}\b"));
static IBAN: LazyLock<Regex> = LazyLock::new(|| built_in_regex(r"(?-u)\b[A-Z]{2}\d{2}(?: ?[A-Z0-9]){11,30}\b"));
static INJECTION: LazyLock<Regex> =
    LazyLock::new(|| built_in_regex(r"(?i-u)(?:ignore|disregard)\s+(?:all\s+)?(?:previous|prior)\s+instructions"));

impl Detector {
    /// Where it fires, in bytes. Each range lies on character boundaries.
    pub fn find(self, text: &str) -> Vec<Range<usize>> {
        let (pattern, holds): (&Regex, fn(&str) -> bool) = match self {
            Self::Secret => return secrets::find(text),
            Self::Email => (&EMAIL, |_| true),
            Self::Phone => (&PHONE, |_| true),
            Self::CreditCard => (&CARD, passes_luhn),
            Self::Ssn => (&SSN, |_| true),
            Self::Iban => (&IBAN, passes_mod_97),
            Self::Injection => (&INJECTION, |_| true),
        };
        pattern.find_iter(text).filter(|found| holds(found.as_str())).map(|found| found.range()).collect()
    }

    /// Whether the name alone makes the value one that it finds.
    pub fn fires_under(self, name: &str) -> bool {
        self == Self::Secret && secrets::is_secret_name(name)
    }
}

fn passes_luhn(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|c| c.to_digit(10)).enumerate();
    digits.map(|(place, digit)| if place % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit }).sum::<u32>() % 10 == 0
}

fn passes_mod_97(iban: &str) -> bool {
    let values = iban.chars().skip(4).chain(iban.chars().take(4)).filter_map(|c| c.to_digit(36));
    values.fold(0, |rest, value| (rest * if value < 10 { 10 } else { 100 } + value) % 97) == 1
}
