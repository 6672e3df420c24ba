//! Tells the allocator when to give freed memory back to the system.

use std::time::Duration;

use mimalloc::sys::mi_option_purge_delay;
use parking_lot::Mutex;

/// This is the allocator's own default.
const USUAL_DELAY_MS: std::ffi::c_long = 1000;

/// The allocator keeps what a thread has freed until that thread is busy again.
pub async fn give_memory_back() {
    loop {
        tokio::time::sleep(Duration::from_secs(2)).await;
        mimalloc::collect(true);
    }
}

/// Is called when a budget's use becomes high, and when it is low again.
///
/// The usual delay adds a third to the peak under a heavy load. No delay adds a tenth to the CPU of ordinary checks.
pub fn note_use(is_high: bool) {
    static HIGH: Mutex<usize> = Mutex::new(0);
    let mut high = HIGH.lock();
    *high = if is_high { *high + 1 } else { high.saturating_sub(1) };
    mimalloc::option_set(mi_option_purge_delay, if *high > 0 { 0 } else { USUAL_DELAY_MS });
}
