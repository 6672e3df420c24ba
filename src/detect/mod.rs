//! Finds sensitive text.

mod secrets;

pub use secrets::{MASK, MaskedObject, is_secret_name, mask_secrets};
