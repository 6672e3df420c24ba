//! Finds international bank account numbers that have their country's length and a valid checksum.

use std::ops::Range;

use super::{numbers::runs, plain::starts_word};

/// Each length, and the countries whose numbers have it.
const LENGTHS: [(usize, &str); 18] = [
    (15, "NO"),
    (16, "BE"),
    (18, "DK FI FK FO GL NL SD"),
    (19, "MK SI"),
    (20, "AT BA EE KZ LT LU MN XK"),
    (21, "CH HR LI LV"),
    (22, "BG BH CR DE GB GE IE ME RS VA"),
    (23, "AE GI IL IQ OM SO TL"),
    (24, "AD CZ ES MD PK RO SA SE SK TN VG"),
    (25, "LY PT ST"),
    (26, "IS TR"),
    (27, "BI DJ FR GR IT MC MR SM"),
    (28, "AL AZ BY CY DO GT HN HU LB NI PL SV"),
    (29, "BR EG PS QA UA"),
    (30, "JO KW MU YE"),
    (31, "MT SC"),
    (32, "LC"),
    (33, "RU"),
];

pub fn find(text: &str) -> Vec<Range<usize>> {
    runs(text).filter(|run| run.len() >= 2).filter_map(|run| iban_at(text, run.start.checked_sub(2)?)).collect()
}

fn iban_at(text: &str, start: usize) -> Option<Range<usize>> {
    let rest = text.as_bytes().get(start..)?;
    let country = rest.get(..2).filter(|it| it.iter().all(u8::is_ascii_alphabetic) && starts_word(text, start))?;
    let lists =
        |countries: &str| countries.as_bytes().chunks(3).any(|it| it.starts_with(&country.to_ascii_uppercase()));
    let (length, _) = LENGTHS.iter().find(|(_, countries)| lists(countries))?;
    let (mut values, mut end) = (Vec::with_capacity(*length), 0);
    while values.len() < *length {
        end += usize::from(matches!(rest.get(end)?, b' ' | b'-'));
        values.push(char::from(*rest.get(end)?).to_digit(36)?);
        end += 1;
    }
    values.rotate_left(4);
    let remainder = values.iter().fold(0, |rest, value| (rest * if *value < 10 { 10 } else { 100 } + value) % 97);
    (remainder == 1 && !rest.get(end).is_some_and(u8::is_ascii_alphanumeric)).then_some(start..start + end)
}
