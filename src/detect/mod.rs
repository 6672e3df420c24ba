//! Finds sensitive text.

mod detector;
mod secrets;

pub use detector::Detector;

pub use secrets::{MASK, MaskedObject, is_secret_name, mask_secrets};
