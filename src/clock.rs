//! The process's clock, which a jump of the system's clock cannot turn into permission.
//!
//! What allows ends by `now`, which follows a jump forward and never one back. What restricts ends by `steady`,
//! which follows neither.

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use rustix::time::{ClockId, clock_gettime};

use crate::time::Timestamp;

/// One that goes on while the machine sleeps.
#[cfg(target_os = "linux")]
const UPTIME: ClockId = ClockId::Boottime;
#[cfg(not(target_os = "linux"))]
const UPTIME: ClockId = ClockId::Monotonic;

static BOOT_TIME: LazyLock<(Duration, Duration)> = LazyLock::new(|| (uptime(), since_epoch()));
static LEAPED_MILLIS: AtomicU64 = AtomicU64::new(0);

pub fn now() -> Timestamp {
    let (system, steady) = (system(), steady());
    let lead = u64::try_from(steady.until(system).as_millis()).unwrap_or(u64::MAX);
    steady + Duration::from_millis(LEAPED_MILLIS.fetch_max(lead, Relaxed).max(lead))
}

pub fn steady() -> Timestamp {
    let (first_uptime, start) = *BOOT_TIME;
    Timestamp(0) + start.saturating_add(uptime().saturating_sub(first_uptime))
}

/// How far `now` is ahead of `steady`.
pub fn leaped() -> Duration {
    Duration::from_millis(LEAPED_MILLIS.load(Relaxed))
}

/// What other programs go by.
pub fn system() -> Timestamp {
    Timestamp(0) + since_epoch()
}

fn since_epoch() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

fn uptime() -> Duration {
    clock_gettime(UPTIME).try_into().unwrap_or_default()
}
