//! Matches a glob over a whole name or value, in the cheapest way that its shape permits.

use super::{
    Fit, RequiredText,
    wildcard::{Wildcard, expand_braces},
};
use crate::{operation::wild, text::fold};

pub const SPECIAL: [char; 7] = ['*', '?', '[', ']', '{', '}', '\\'];

/// A compiled glob, which may have braces.
#[derive(Clone)]
pub struct Glob {
    text: String,
    strategy: Strategy,
    stops_at_slash: bool,
}

#[derive(Clone)]
enum Strategy {
    Literal,
    Prefix(Wildcard),
    General(Vec<Wildcard>),
}

impl Glob {
    /// Compiles a glob in which `*` matches any text.
    pub fn new(text: &str) -> Result<Self, String> {
        Self::compile(text, false)
    }

    /// Compiles a glob in which `*` stops at `/`.
    pub fn within_segments(text: &str) -> Result<Self, String> {
        Self::compile(text, true)
    }

    pub fn literal(text: &str) -> Self {
        Self { text: text.to_owned(), strategy: Strategy::Literal, stops_at_slash: false }
    }

    fn compile(text: &str, stops_at_slash: bool) -> Result<Self, String> {
        let parse = |text: &str| Wildcard::parse(text, !stops_at_slash);
        let strategy = if !text.contains(SPECIAL) {
            Strategy::Literal
        } else if text.strip_suffix('*').is_some_and(|prefix| !prefix.contains(SPECIAL)) {
            Strategy::Prefix(parse(text)?)
        } else {
            Strategy::General(expand_braces(text)?.iter().map(|text| parse(text)).collect::<Result<_, _>>()?)
        };
        Ok(Self { text: text.to_owned(), strategy, stops_at_slash })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_literal(&self) -> bool {
        matches!(self.strategy, Strategy::Literal)
    }

    pub fn literal_characters(&self) -> usize {
        let mut in_group = false;
        let is_literal = |character: &char| {
            in_group = matches!(character, '[' | '{') || (in_group && !matches!(character, ']' | '}'));
            !in_group && !SPECIAL.contains(character)
        };
        self.text.chars().filter(is_literal).count()
    }

    /// Returns its pieces of plain text, without letter case. It reads no further than a class, a brace or an escape.
    pub fn required_texts(&self) -> Vec<RequiredText> {
        let pieces = self.text.split(['[', '{', '\\']).take(1).flat_map(|start| start.split(SPECIAL));
        pieces.filter(|piece| !piece.is_empty()).map(|piece| vec![fold(piece).into_owned()]).collect()
    }

    pub fn matches(&self, text: &str) -> bool {
        match &self.strategy {
            Strategy::Literal => self.text == text,
            Strategy::Prefix(_) => text
                .strip_prefix(self.text.trim_end_matches('*'))
                .is_some_and(|rest| !(self.stops_at_slash && rest.contains('/'))),
            Strategy::General(choices) => choices.iter().any(|choice| choice.matches(text)),
        }
    }

    /// Matches text that may have holes.
    pub fn fit(&self, text: &str) -> Fit {
        match &self.strategy {
            _ if self.starts_apart(text) => Fit::No,
            _ if wild::is_known(text) => self.matches(text).into(),
            Strategy::Literal => Wildcard::literal(&self.text).fit(text),
            Strategy::Prefix(only) => only.fit(text),
            Strategy::General(choices) => Fit::any(choices.iter().map(|choice| choice.fit(text))),
        }
    }

    /// Settles most mismatches by one comparison. No hole is ASCII.
    fn starts_apart(&self, text: &str) -> bool {
        let firsts = self.text.bytes().next().zip(text.bytes().next());
        firsts.is_some_and(|(own, other)| {
            own != other && other.is_ascii() && (own.is_ascii_alphanumeric() || own == b'.')
        })
    }

    /// Returns true only if this matches all that `other` does: each `*` in `other` can only fall inside a `*` here.
    pub fn covers(&self, other: &Self) -> bool {
        let only_stars = |glob: &Self| !glob.text.replace('*', "").contains(SPECIAL);
        self.text == other.text
            || ((other.is_literal() || (only_stars(self) && only_stars(other))) && self.matches(&other.text))
    }
}
