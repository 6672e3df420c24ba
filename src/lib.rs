//! askfirst.
