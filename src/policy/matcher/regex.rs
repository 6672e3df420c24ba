//! Matches a rule's regex. A compiled one takes tens of kilobytes, so most are compiled only when a call may match
//! them.

use std::sync::OnceLock;

use regex::Regex;
use regex_syntax::hir::{Class, Hir, HirKind};

use super::{Fit, Side};
use crate::text::{fold, quoted};

/// With no counted repetition, a pattern this short cannot pass the engine's size limit.
const SURELY_SMALL: usize = 160;
const MOST_CASES: usize = 4;

/// Texts without letter case, of which a matching value holds at least one.
pub type RequiredText = Vec<String>;

/// A regex that is checked at load, and compiled when it is first needed.
pub struct LazyRegex {
    source: String,
    compiled: OnceLock<Option<Box<Regex>>>,
    /// A matching value holds each of these.
    pub required: Vec<RequiredText>,
}

impl LazyRegex {
    /// A permissive regex must match the whole value.
    pub fn new(text: &str, side: Side) -> Result<Self, String> {
        check_backspace(text)?;
        // The text is parsed alone first, so that `a)|(b` cannot escape the anchors.
        let parse = |source: &str| regex_syntax::parse(source).map_err(|error| invalid(text, &error));
        let (mut tree, mut source) = (parse(text)?, text.to_owned());
        if side == Side::Permissive {
            source = format!(r"\A(?:{text})\z");
            tree = parse(&source)?;
        }
        let compiled = OnceLock::new();
        if text.len() > SURELY_SMALL || text.contains('{') {
            let _ = compiled.set(Some(Regex::new(&source).map_err(|error| invalid(text, &error))?.into()));
        }
        Ok(Self { source, compiled, required: required_texts(&tree) })
    }

    pub fn fit(&self, value: &str) -> Fit {
        let regex = self.compiled.get_or_init(|| Regex::new(&self.source).ok().map(Box::new));
        regex.as_ref().map_or(Fit::Maybe, |regex| regex.is_match(value).into())
    }
}

/// TOML's double quotes and CEL's quotes turn `\b` into a backspace, and the regex would then never match.
pub fn check_backspace(text: &str) -> Result<(), String> {
    let help = r"`\b` has become a backspace here; double the backslash, or use TOML's single quotes or CEL's `r'…'`";
    if text.contains('\u{8}') { Err(help.into()) } else { Ok(()) }
}

pub fn invalid(text: &str, error: &dyn std::error::Error) -> String {
    let error = error.to_string();
    let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
    format!("the regex {} is not valid: {cause}", quoted(text))
}

fn required_texts(tree: &Hir) -> Vec<RequiredText> {
    match tree.kind() {
        HirKind::Capture(group) => required_texts(&group.sub),
        HirKind::Repetition(repeated) if repeated.min > 0 => required_texts(&repeated.sub),
        HirKind::Alternation(branches) => either(branches.iter().map(required_texts)).into_iter().collect(),
        HirKind::Concat(parts) => {
            let (mut found, mut run) = (Vec::new(), String::new());
            for part in parts {
                match fixed_text(part) {
                    Some(text) => run.push_str(&text),
                    None => found.extend(only(std::mem::take(&mut run)).into_iter().chain(required_texts(part))),
                }
            }
            found.into_iter().chain(only(run)).collect()
        }
        _ => fixed_text(tree).and_then(only).into_iter().collect(),
    }
}

/// Returns what a match of any one of several patterns requires, given what each does.
pub fn of_any(patterns: Vec<Vec<RequiredText>>) -> Vec<RequiredText> {
    <[_; 1]>::try_from(patterns).map_or_else(|all| either(all.iter()).into_iter().collect(), |[only]| only)
}

fn only(text: String) -> Option<RequiredText> {
    (!text.is_empty()).then(|| vec![text])
}

/// Returns one requirement that holds whichever of the alternatives matches, if each of them has any.
pub fn either(alternatives: impl Iterator<Item = impl AsRef<[RequiredText]>>) -> Option<RequiredText> {
    let best =
        |required: &[RequiredText]| required.iter().max_by_key(|one_of| one_of.iter().map(String::len).min()).cloned();
    Some(alternatives.map(|required| best(required.as_ref())).collect::<Option<Vec<_>>>()?.concat())
}

/// Returns what the expression matches without letter case, if that is always the same.
fn fixed_text(tree: &Hir) -> Option<String> {
    match tree.kind() {
        HirKind::Empty | HirKind::Look(_) => Some(String::new()),
        HirKind::Literal(bytes) => Some(fold(str::from_utf8(&bytes.0).ok()?).into_owned()),
        HirKind::Class(Class::Unicode(class)) => {
            let members = class.iter().flat_map(|range| range.start()..=range.end()).take(MOST_CASES + 1);
            let folded: Vec<_> = members.map(|member| fold(member.encode_utf8(&mut [0; 4])).into_owned()).collect();
            folded.first().filter(|first| folded.len() <= MOST_CASES && folded.iter().all(|it| it == *first)).cloned()
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_matches_holds_every_required_text() {
        let atoms =
            ["ab", "k", "S", "ß", "İ", "σ", "[kK]", "[ab]", ".", r"\b", "^", "(?i)", "(a|Sk)", "(k|)", "(?-u:[sS])"];
        let letters = ["a", "b", "ab", "k", "K", "\u{212a}", "s", "S", "ſ", "ß", "ẞ", "İ", "i", "ς", "Σ", " "];
        let (mut random, mut matches) = (fastrand::Rng::with_seed(5), 0);
        for _ in 0..400 {
            let mut pattern = String::new();
            for _ in 0..random.usize(1..4) {
                pattern
                    .extend([random.choice(atoms), random.choice(["", "", "", "+", "?", "|"])].into_iter().flatten());
            }
            let Ok(regex) = LazyRegex::new(&pattern, Side::Strict) else { continue };
            for _ in 0..60 {
                let value: String = (0..5).filter_map(|_| random.choice(letters)).collect();
                if regex.fit(&value) == Fit::Yes {
                    matches += regex.required.len();
                    let holds = |one_of: &RequiredText| one_of.iter().any(|text| fold(&value).contains(text));
                    assert!(regex.required.iter().all(holds), "{pattern} matches {value}: {:?}", regex.required);
                }
            }
        }
        assert!(matches > 500, "{matches}");
    }
}
