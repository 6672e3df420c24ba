//! A glob over a whole name or value, matched in the cheapest way that its shape permits.

use globset::{GlobBuilder, GlobMatcher};

const SPECIAL: [char; 7] = ['*', '?', '[', ']', '{', '}', '\\'];

pub struct Glob {
    text: String,
    strategy: Strategy,
    stops_at_slash: bool,
}

enum Strategy {
    Literal,
    Prefix,
    General(Box<GlobMatcher>),
}

impl Glob {
    /// `*` matches any text.
    pub fn new(text: &str) -> Result<Self, String> {
        Self::compile(text, false)
    }

    /// `*` stops at `/`.
    pub fn within_segments(text: &str) -> Result<Self, String> {
        Self::compile(text, true)
    }

    pub fn literal(text: &str) -> Self {
        Self { text: text.to_owned(), strategy: Strategy::Literal, stops_at_slash: false }
    }

    fn compile(text: &str, stops_at_slash: bool) -> Result<Self, String> {
        let strategy = if !text.contains(SPECIAL) {
            Strategy::Literal
        } else if text.strip_suffix('*').is_some_and(|prefix| !prefix.contains(SPECIAL)) {
            Strategy::Prefix
        } else if text.len() > 4096 {
            return Err("this glob is longer than 4096 bytes; split it".into());
        } else {
            let glob = GlobBuilder::new(text).literal_separator(stops_at_slash).empty_alternates(true).build();
            let glob = glob.map_err(|error| format!("this glob is not valid: {}", error.kind()))?;
            // `compile_matcher` panics where a set reports the fault.
            globset::GlobSet::new([&glob]).map_err(|error| format!("this glob is not valid: {}", error.kind()))?;
            Strategy::General(Box::new(glob.compile_matcher()))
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

    pub fn matches(&self, text: &str) -> bool {
        match &self.strategy {
            Strategy::Literal => self.text == text,
            Strategy::Prefix => text
                .strip_prefix(self.text.trim_end_matches('*'))
                .is_some_and(|rest| !(self.stops_at_slash && rest.contains('/'))),
            Strategy::General(matcher) => matcher.is_match(text),
        }
    }

    /// True only if this matches all that `other` does: each `*` in `other` can only fall inside a `*` here.
    pub fn covers(&self, other: &Self) -> bool {
        let only_stars = |glob: &Self| !glob.text.replace('*', "").contains(SPECIAL);
        self.text == other.text
            || ((other.is_literal() || (only_stars(self) && only_stars(other))) && self.matches(&other.text))
    }
}
