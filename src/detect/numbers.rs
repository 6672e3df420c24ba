//! Finds phone numbers, cards and social security numbers. A card must pass the Luhn check and have a known issuer.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::plain::{after, before, next_byte, part, starts_word};
use crate::pattern::built_in_regex;

static PHONE: LazyLock<Regex> = LazyLock::new(|| {
    built_in_regex(concat!(
        r"(?-u)\+1[ .-]?\(?\d{3}\)?[ .-]?\d{3}[ .-]?\d{4}|(?:\(\+[1-9]\d{0,2}\)|\+[2-9])(?:[ .()-]{0,2}\d){7,14}\b",
        // These are North American numbers.
        r"|(?:\b1[ .-]?)?(?:\(\d{3}\)[ -]?\d{3}[ .-]?|\b\d{3}-\d{3}-|\b\d{3}\.\d{3}\.|\b[2-9]\d\d [2-9]\d\d[ -])\d{4}",
        // These have a trunk prefix, as in most of Europe, Asia and Oceania.
        r"|\b0[1-9](?:[ .-]\d\d){4}|\b0[1-9]\d[ -]\d{3}[ -]\d\d[ -]\d\d\b|\b0[1-9]\d{1,3}/\d{6,8}",
        r"|(?:\(0[1-9]\d{0,3}\) ?|\b0[1-9]\d{0,3}[ -])(?:\d{3,4}[ -]\d{3,4}|\d{6,8})",
        // These are Chinese and Brazilian numbers.
        r"|\b1[3-9]\d[ -]\d{4}[ -]\d{4}|\(\d\d\) ?\d{4,5}-\d{4}",
    ))
});
static NOT_PHONE: LazyLock<Regex> =
    LazyLock::new(|| built_in_regex(r"(?-u)^\+(?:\d{4}-\d\d-\d\d\b|[2-9]\d*\.(?:\d+$|\d{9}))"));
static PHONE_LABEL: LazyLock<Regex> = LazyLock::new(|| {
    built_in_regex(r"(?:(?i-u:phone|mobile|\btel|\bfax)(?i-u:[ _]?number)?(?: is)?|电话|手机|電話)[ .:='\x22]*$")
});
static SSN_LABEL: LazyLock<Regex> =
    LazyLock::new(|| built_in_regex(r"(?i-u)(?:ssn|social security(?: number)?)(?: is)?[ #:='\x22]*$"));

/// The lengths of a card's groups of digits, longest first.
const GROUPINGS: [&[usize]; 8] =
    [&[4, 4, 4, 4, 3], &[6, 13], &[4, 4, 4, 4], &[8, 8], &[4, 6, 5], &[4, 4, 4, 3], &[4, 6, 4], &[4, 4, 4, 2]];

/// Returns each run of digits.
pub fn runs(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = next_byte(text, at, |byte| byte.is_ascii_digit())?;
        at = start + text.as_bytes().get(start..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        Some(start..at)
    })
}

/// Gives `visit` each series of runs that only separators part, if it has `least` digits.
fn each_series(text: &str, least: usize, mut visit: impl FnMut(&[Range<usize>])) {
    let (mut series, mut digits) = (Vec::<Range<usize>>::new(), 0);
    let joins = |gap: &str| gap.len() <= 2 && gap.bytes().all(|byte| b" -./()".contains(&byte));
    for run in runs(text).map(Some).chain([None]) {
        if !series.last().zip(run.as_ref()).is_some_and(|(last, run)| joins(part(text, last.end..run.start))) {
            if digits >= least {
                visit(&series);
            }
            series.clear();
            digits = 0;
        }
        digits += run.as_ref().map_or(0, Range::len);
        series.extend(run);
    }
}

/// Returns true if the range is no part of a word, nor of a longer number whose parts one of `links` joins.
fn stands_alone(text: &str, range: &Range<usize>, links: &[u8]) -> bool {
    let bytes = text.as_bytes();
    starts_word(text, range.start)
        && !bytes.get(range.end).is_some_and(u8::is_ascii_alphanumeric)
        && !matches!(bytes.get(..range.start), Some([.., b'0'..=b'9', link]) if links.contains(link))
        && !matches!(bytes.get(range.end..), Some([link, b'0'..=b'9', ..]) if links.contains(link))
}

/// Returns the first runs as one number, if they have these lengths and one separator throughout.
fn grouped(text: &str, runs: &[Range<usize>], lengths: &[usize]) -> Option<Range<usize>> {
    let runs = runs.get(..lengths.len()).filter(|runs| runs.iter().map(Range::len).eq(lengths.iter().copied()))?;
    let mut gaps = runs.iter().zip(runs.iter().skip(1)).map(|(left, right)| part(text, left.end..right.start));
    let is_even =
        gaps.next().is_none_or(|first| [" ", "  ", "-", "."].contains(&first) && gaps.all(|gap| gap == first));
    is_even.then_some(runs.first()?.start..runs.last()?.end)
}

pub fn phones(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    each_series(text, 9, |series| {
        let Some((first, last)) = series.first().zip(series.last()) else { return };
        let start = part(text, 0..first.start);
        let start = start.strip_suffix('+').unwrap_or(start);
        let start = start.strip_suffix('(').unwrap_or(start).len();
        let known = found.len();
        for number in PHONE.find_iter(part(text, start..last.end)) {
            let range = start + number.start()..start + number.end();
            let has_extension = after(text, range.end).starts_with('x') && starts_word(text, range.start);
            if number.as_str().bytes().filter(u8::is_ascii_digit).count() >= 9
                && (stands_alone(text, &range, b"-.") || has_extension)
                && !NOT_PHONE.is_match(number.as_str())
            {
                found.push(range);
            }
        }
        let whole = start..last.end;
        if found.len() == known && whole.len() <= 16 && PHONE_LABEL.is_match(before(text, start, 24)) {
            found.extend(stands_alone(text, &whole, b"").then_some(whole));
        }
    });
    found
}

pub fn ssns(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    each_series(text, 9, |series| {
        let candidates = (0..series.len()).filter_map(|first| {
            let runs = series.get(first..)?;
            grouped(text, runs, &[3, 2, 4]).or_else(|| grouped(text, runs, &[9]))
        });
        found.extend(candidates.filter(|range| {
            let number = part(text, range.clone());
            let is_marked = number.contains('-') || (number.contains(' ') && series.len() == 3);
            (is_marked || SSN_LABEL.is_match(before(text, range.start, 32)))
                && stands_alone(text, range, b"-.")
                && is_issued_ssn(value_of(number))
        }));
    });
    found
}

fn value_of(number: &str) -> u64 {
    digits(number).take(19).fold(0, |value, digit| value * 10 + u64::from(digit))
}

fn digits(number: &str) -> impl DoubleEndedIterator<Item = u32> {
    number.chars().filter_map(|c| c.to_digit(10))
}

fn is_issued_ssn(number: u64) -> bool {
    !matches!((number / 1_000_000, number / 10_000 % 100, number % 10_000), (0 | 666 | 900.., ..) | (_, 0, _) | (.., 0))
}

pub fn cards(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    each_series(text, 13, |series| {
        let card_at = |first: usize| {
            let runs = series.get(first..)?;
            let unbroken = [runs.first()?.len()];
            GROUPINGS.into_iter().chain([unbroken.as_slice()]).find_map(|lengths| {
                let range = grouped(text, runs, lengths)?;
                (stands_alone(text, &range, b".") && is_card(part(text, range.clone())))
                    .then_some((range, lengths.len()))
            })
        };
        let mut first = 0;
        while first < series.len() {
            let Some((mut range, length)) = card_at(first) else {
                first += 1;
                continue;
            };
            // Digits before a card can pass for the start of one. Then both readings are masked.
            if card_at(first + length).is_none() {
                let ends = (first + 1..first + length).filter_map(card_at).map(|(other, _)| other.end);
                range.end = ends.fold(range.end, usize::max);
            }
            found.push(range);
            first += length;
        }
    });
    found
}

fn is_card(number: &str) -> bool {
    let prefix = digits(number).take(4).fold(0, |value, digit| value * 10 + digit);
    let is_issued = matches!(
        (prefix, digits(number).count()),
        (4000..=4999, 13 | 16 | 19) // Visa
            | (2221..=2720 | 5100..=5599, 16) // Mastercard
            | (3400..=3499 | 3700..=3799, 15) // American Express
            | (3000..=3059 | 3600..=3699 | 3800..=3999, 14 | 16) // Diners Club
            | (2200..=2204 | 3528..=3589, 16..=19) // Mir, JCB
            | (5000..=5099 | 5600..=5899 | 6000..=6999 | 8100..=8299, 16..=19) // Maestro, Discover, UnionPay, RuPay
    );
    let luhn = |(position, digit): (usize, u32)| if position % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit };
    is_issued && digits(number).rev().enumerate().map(luhn).sum::<u32>() % 10 == 0
}
