//! Plain HTTP for programs: the agents' and the reviewers' JSON APIs, probes and metrics. It translates, and decides nothing.

pub mod approvals;
mod decisions;
pub mod gate;
pub mod ops;
mod origins;
mod reply;

pub use reply::Failure;
