//! One rule. `allowed_tools` and `blocked_tools` compile to rules too.

use std::{fmt, sync::Arc};

use super::{
    Cause, Effect,
    matcher::{Fit, Matchers, Subject},
};
use crate::operation::Operation;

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
    pub fn excepts(&self, subject: &Subject, operation: &Operation) -> bool {
        self.unless.iter().any(|exception| exception.fit(subject, operation) != Fit::No)
    }
}
