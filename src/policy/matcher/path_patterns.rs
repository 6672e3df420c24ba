//! A list of path patterns, in an order that lets a path skip those that start elsewhere.

use std::ops::Deref;

use super::{ComparedPath, Fit, PathPattern};

/// The patterns of one `read`, `write`, `delete` or `within`.
pub struct PathPatterns(Vec<PathPattern>);

impl FromIterator<PathPattern> for PathPatterns {
    fn from_iter<I: IntoIterator<Item = PathPattern>>(patterns: I) -> Self {
        let mut patterns = Vec::from_iter(patterns);
        patterns.sort_by_key(PathPattern::group);
        Self(patterns)
    }
}

impl Deref for PathPatterns {
    type Target = [PathPattern];

    fn deref(&self) -> &[PathPattern] {
        &self.0
    }
}

impl PathPatterns {
    pub fn fit(&self, compared: &ComparedPath) -> Fit {
        Fit::any(compared.groups().map(|groups| {
            let start = self.partition_point(|pattern| pattern.group() < *groups.start());
            let end = self.partition_point(|pattern| pattern.group() <= *groups.end());
            PathPattern::any_fit(self.get(start..end).unwrap_or_default(), compared)
        }))
    }
}
