//! A machine or a caller that goes wrong. Each gets a clear refusal, nothing extra is allowed, and others are served.

mod clock;
#[cfg(target_os = "linux")]
mod disk;
mod floods;
mod kills;
