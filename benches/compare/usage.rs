//! What a process has used, as Linux counts it.

use std::{fs, time::Duration};

use anyhow::{Context, Result};

/// Of all its threads and running children, in the kernel too.
pub fn cpu(process: u32) -> Result<Duration> {
    let mut total = Duration::ZERO;
    for task in fs::read_dir(format!("/proc/{process}/task"))? {
        let task = task?.path();
        // A thread or a child may end meanwhile.
        let numbers = |name| fs::read_to_string(task.join(name)).unwrap_or_default();
        total +=
            Duration::from_nanos(numbers("schedstat").split(' ').next().and_then(|it| it.parse().ok()).unwrap_or(0));
        total += numbers("children").split_whitespace().filter_map(|child| cpu(child.parse().ok()?).ok()).sum();
    }
    Ok(total)
}

/// `VmRSS` is what is resident now, and `VmHWM` the most that ever was.
pub fn mebibytes(process: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find(|line| line.starts_with(field));
    Ok(line.and_then(|line| line.split_whitespace().nth(1)).context("no such field")?.parse::<f64>()? / 1024.0)
}
