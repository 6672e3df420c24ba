//! What a call does. Rules judge each operation on its own.

#[derive(Debug)]
pub enum Operation {
    /// A call about which nothing is known but its name and arguments.
    Call,
}
