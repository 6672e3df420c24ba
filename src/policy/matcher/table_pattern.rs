//! `tables`: matches globs over the tables that a SQL statement touches. A statement that may touch more tables than it
//! names is never allowed by them.

use super::{Fit, Glob, Side};
use crate::{operation::Tables, text::fold};

/// A glob over a table, after one over its schema if the pattern gives that.
pub struct TablePattern(Vec<Glob>);

impl TablePattern {
    pub fn parse(text: &str, side: Side) -> Result<Self, String> {
        let text = if side == Side::Strict { fold(text) } else { text.into() };
        let part = |part: &str| {
            if part.is_empty() || part.contains(['"', '`', '\'']) || part.trim() != part {
                return Err("write `table` or `schema.table`, with no quotes".to_owned());
            }
            Glob::new(part)
        };
        text.split('.').map(part).collect::<Result<_, _>>().map(Self)
    }

    /// A strict rule needs one of the tables, and a permissive one needs all.
    pub fn fit(patterns: &[Self], tables: &Tables, side: Side) -> Fit {
        if side == Side::Permissive {
            let is_listed = |name: &Vec<String>| patterns.iter().any(|pattern| pattern.is_exactly(name));
            return (tables.other_words.is_none() && tables.named.iter().all(is_listed)).into();
        }
        Fit::any(patterns.iter().map(|pattern| {
            let named = tables.named.iter().map(|name| pattern.fit_loosely(name));
            let mentioned =
                tables.other_words.iter().flatten().map(|word| pattern.fit_loosely(std::slice::from_ref(word)));
            let by_schema = tables.schemas().map(|word| pattern.lies_in(word).into());
            Fit::any(named.chain(mentioned.chain(by_schema).map(|fit| fit.min(Fit::Maybe))))
        }))
    }

    fn lies_in(&self, schema: &str) -> bool {
        self.0.iter().rev().skip(1).any(|glob| glob.matches(&fold(schema)))
    }

    fn is_exactly(&self, name: &[String]) -> bool {
        self.0.len() == name.len() && self.0.iter().zip(name).all(|(glob, part)| glob.matches(part))
    }

    /// A name that gives no schema may be in the pattern's.
    fn fit_loosely(&self, name: &[String]) -> Fit {
        let mut pairs = self.0.iter().rev().zip(name.iter().rev());
        match pairs.all(|(glob, part)| part.is_empty() || glob.matches(&fold(part))) {
            false => Fit::No,
            true if name.len() < self.0.len() => Fit::Maybe,
            true => Fit::Yes,
        }
    }
}
