//! Counts the work of reading and judging a request, so that a costly one can be given up and tried again on a side thread.
//!
//! A request's size does not tell its cost: a short command can stand for thousands of files. The count is kept for the
//! thread, since every part of the core adds to it. It never changes an answer, because a run that passes its limit
//! is thrown away.

use std::cell::Cell;

// A unit is about 20 ns of an optimised build.
pub const REQUEST_BYTE: usize = 2;
pub const STORED_BYTE: usize = 1;
pub const JSON_VALUE: usize = 20;
pub const CODE_BYTE: usize = 8;
pub const OPERATION: usize = 100;
/// This is one step of an expression, one node of inline code, or one rule that is tried.
pub const STEP: usize = 10;

thread_local! {
    /// This is absent while there is no limit.
    static LEFT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Returns nothing if the work spends all of `limit`.
pub fn within<T>(limit: usize, work: impl FnOnce() -> T) -> Option<T> {
    /// Lifts the limit even after a panic, since work that is cut short must never be taken for whole.
    struct Limited;

    impl Drop for Limited {
        fn drop(&mut self) {
            LEFT.set(None);
        }
    }

    let _limited = Limited;
    LEFT.set(Some(limit));
    Some(work()).filter(|_| spend(0, 0))
}

/// Pays for `count` things of this cost, and returns whether to go on. If not, any result will do.
pub fn spend(count: usize, cost: usize) -> bool {
    let left = LEFT.get().map(|left| left.saturating_sub(count.saturating_mul(cost)));
    LEFT.set(left);
    left != Some(0)
}
