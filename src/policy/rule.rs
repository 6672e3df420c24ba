//! One rule. `allowed_tools` and `blocked_tools` compile to rules too.

use std::{fmt, sync::Arc};

use super::{
    Cause, Effect,
    matcher::{Fit, Matchers, Subject},
};

pub struct Rule {
    pub id: Arc<str>,
    pub effect: Effect,
    pub cause: Cause,
    pub reason: Option<String>,
    pub origin: Origin,
    pub matchers: Matchers,
    pub unless: Vec<Matchers>,
}

/// Where something is written.
#[derive(Clone, Debug)]
pub struct Origin {
    pub file: Arc<str>,
    pub line: usize,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl Rule {
    /// Never `Maybe` for an allow rule.
    pub fn fit(&self, subject: &Subject) -> Fit {
        let fit = self.matchers.fit_call(subject);
        if fit == Fit::No || self.unless.iter().any(|exception| exception.fit_call(subject) != Fit::No) {
            return Fit::No;
        }
        fit
    }
}
