//! Finds and masks sensitive text: secrets, personal data and phrases of prompt injection. It needs no model and no
//! I/O.

mod detector;
mod email;
mod iban;
mod injection;
mod masked;
mod names;
mod numbers;
mod plain;
mod secrets;
mod values;

pub use detector::Detector;
pub use masked::{MASK, MaskedObject, has_mask, mask_secrets, mask_sensitive};
pub use names::{Care, is_secret_name, label_of_item, label_of_member};
