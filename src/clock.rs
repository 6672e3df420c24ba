//! The process's clock. It goes at a steady pace, and follows a jump of the system's clock only when it is told to, so
//! that stored deadlines can move with it.
//!
//! A jump while the daemon is stopped counts as time that passed.

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use rustix::time::{ClockId, clock_gettime};

use crate::time::Timestamp;

/// One that goes on while the machine sleeps.
#[cfg(target_os = "linux")]
const UPTIME: ClockId = ClockId::Boottime;
#[cfg(not(target_os = "linux"))]
const UPTIME: ClockId = ClockId::Monotonic;

const LEAST_JUMP_MILLIS: i64 = 2000;

static START: LazyLock<(Duration, Duration)> = LazyLock::new(|| (uptime(), since_epoch()));
static FOLLOWED_MILLIS: AtomicI64 = AtomicI64::new(0);

pub fn now() -> Timestamp {
    let (first_uptime, start) = *START;
    let Timestamp(steady) = Timestamp(0) + start.saturating_add(uptime().saturating_sub(first_uptime));
    Timestamp(steady.saturating_add(FOLLOWED_MILLIS.load(Relaxed)))
}

/// What other programs go by.
pub fn system() -> Timestamp {
    Timestamp(0) + since_epoch()
}

/// How many milliseconds the system's clock has jumped by, if it has. A pause between two readings is no jump.
pub fn jump() -> Option<i64> {
    let start = Instant::now();
    let jump = system().0.saturating_sub(now().0);
    (jump.abs() >= LEAST_JUMP_MILLIS && start.elapsed().as_millis() < 100).then_some(jump)
}

pub fn follow(jump: i64) {
    FOLLOWED_MILLIS.fetch_add(jump, Relaxed);
}

fn since_epoch() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

fn uptime() -> Duration {
    clock_gettime(UPTIME).try_into().unwrap_or_default()
}
