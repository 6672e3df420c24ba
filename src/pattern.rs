//! Compiles the regular expressions that are part of the program.

use regex::Regex;

#[expect(clippy::expect_used, reason = "the patterns are constants that the tests compile")]
pub fn built_in_regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a built-in pattern is valid")
}
