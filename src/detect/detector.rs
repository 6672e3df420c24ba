//! Names the built-in detectors, and runs each of them.

use std::ops::Range;

use strum::{EnumString, IntoStaticStr, VariantNames};

use super::{Care, email, iban, injection, names, numbers, plain, secrets, values};

/// A kind of sensitive text that a guard can look for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Detector {
    Email,
    Phone,
    CreditCard,
    Ssn,
    Iban,
    Secret,
    Injection,
}

impl Detector {
    /// Returns the byte ranges where the detector fires. Each lies on character boundaries.
    pub fn find(self, text: &str) -> Vec<Range<usize>> {
        match self {
            Self::Email => email::find(text),
            Self::Phone => plain::search(text, numbers::phones),
            Self::CreditCard => plain::search(text, numbers::cards),
            Self::Ssn => plain::search(text, numbers::ssns),
            Self::Iban => plain::search(text, iban::find),
            Self::Secret => secrets::find(text, Care::Guard),
            Self::Injection => plain::search(text, injection::find),
        }
    }

    /// Returns true if the name makes the whole of its value one that the detector finds.
    pub fn fires_under(self, name: &str, value: &str) -> bool {
        self == Self::Secret
            && Care::Guard.is_secret_name(name)
            && !names::is_count(name, value)
            && !values::stands_in(value, Care::Guard)
    }
}
