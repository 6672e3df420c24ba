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

/// While one of these exists, freed memory goes back at once.
///
/// The usual delay adds a third to the peak under a heavy load. No delay adds a tenth to the CPU of ordinary checks.
pub struct HighUse(());

impl HighUse {
    pub fn start() -> Self {
        count_high_uses(1);
        Self(())
    }
}

impl Drop for HighUse {
    fn drop(&mut self) {
        count_high_uses(-1);
    }
}

fn count_high_uses(change: isize) {
    static COUNT: Mutex<isize> = Mutex::new(0);
    let mut count = COUNT.lock();
    *count += change;
    mimalloc::option_set(mi_option_purge_delay, if *count > 0 { 0 } else { USUAL_DELAY_MS });
}
