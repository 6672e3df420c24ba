//! Puts an edited policy in force once it is whole, or keeps the last good one.
//!
//! A change must stand still for `SETTLE`, unless the file is replaced again and again. A file that stays open for
//! writing past `LONGEST_WRITE` counts as a failed reload until it is closed.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        mpsc::{Receiver, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use super::{
    policy_source::{Load, PolicySource, Seen},
    writers::Writers,
};
use crate::{engine::Engine, policy::Policy, text::visible};

const POLL: Duration = Duration::from_millis(500);
/// How long a change must stand still, since a script may write a file in pieces and close it after each.
const SETTLE: Duration = Duration::from_millis(700);
/// A file that stays open for writing this long counts as a failed reload, until it is closed.
const LONGEST_WRITE: Duration = Duration::from_secs(3);
const LONGEST_WRITE_AT_START: Duration = Duration::from_secs(30);
const MOST_LOGGED: usize = 20;

/// Loads the policy that a daemon starts with. It waits for a file that is being written.
pub fn first_load(source: &PolicySource) -> anyhow::Result<Load> {
    let (start, mut writers, mut has_waited) = (Instant::now(), Writers::default(), false);
    loop {
        let why = match whole_load(source, &mut writers) {
            Ok(load) => return Ok(load),
            Err(why) => why,
        };
        anyhow::ensure!(start.elapsed() < LONGEST_WRITE_AT_START, "{why}");
        if !std::mem::replace(&mut has_waited, true) {
            anstream::eprintln!("askfirst: {}", visible(&why));
        }
        thread::sleep(POLL);
    }
}

/// Fails if a file was being written while it was read.
fn whole_load(source: &PolicySource, writers: &mut Writers) -> Result<Load, String> {
    let load = source.load();
    let still_open =
        |file: PathBuf| format!("`{}` is still open for writing; it is loaded once it is closed", file.display());
    writers.open_file(&load.seen.files()).map(still_open).map_or(Ok(()), Err)?;
    // A writer may have finished between the read and the look for it.
    let is_unchanged = source.look_again(&load.seen) == load.seen;
    is_unchanged.then_some(load).ok_or_else(|| "the policy changes whenever it is read".to_owned())
}

pub struct Reloader {
    source: PolicySource,
    engine: Arc<Engine>,
    seen: Seen,
    writers: Writers,
}

impl Reloader {
    pub fn new(source: PolicySource, engine: Arc<Engine>, seen: Seen) -> Self {
        let mut writers = Writers::default();
        writers.watch(&seen.files());
        Self { source, engine, seen, writers }
    }

    /// Runs on a thread of its own, where compiling stalls no check. A message on `hangups` reloads at once.
    pub fn run(mut self, hangups: &Receiver<()>) {
        loop {
            match hangups.recv_timeout(POLL) {
                Ok(()) => {
                    let load = self.when_closed();
                    self.apply(load);
                }
                Err(RecvTimeoutError::Timeout) if self.source.look_again(&self.seen) == self.seen => {}
                Err(RecvTimeoutError::Timeout) => self.follow_change(),
                Err(RecvTimeoutError::Disconnected) => return,
            }
            self.writers.watch(&self.seen.files());
        }
    }

    /// Returns once the files stand still.
    fn follow_change(&mut self) {
        let mut keeps_changing = false;
        loop {
            let load = self.when_closed();
            let identities = load.seen.identities();
            thread::sleep(SETTLE);
            if self.source.look_again(&load.seen) == load.seen {
                return self.apply(load);
            }
            // A file that is replaced again and again never stands still. A version that nothing was added to is whole.
            let was_whole = load.policy.is_some() && !load.seen.has_grown(&identities);
            if was_whole && keeps_changing {
                self.apply(load);
            }
            keeps_changing = true;
        }
    }

    fn when_closed(&mut self) -> Load {
        let mut report_time = Some(Instant::now() + LONGEST_WRITE);
        loop {
            match whole_load(&self.source, &mut self.writers) {
                Ok(load) => return load,
                Err(why) if report_time.take_if(|time| *time <= Instant::now()).is_some() => self.keep_last(&[why]),
                Err(_) => {}
            }
            thread::sleep(POLL / 2);
        }
    }

    fn apply(&mut self, load: Load) {
        self.seen = load.seen;
        let problems: Vec<_> = load.problems.sorted().iter().take(MOST_LOGGED).map(ToString::to_string).collect();
        match load.policy {
            Some(policy) => self.enforce(policy, &problems),
            None => self.keep_last(&problems),
        }
    }

    fn enforce(&self, policy: Arc<Policy>, warnings: &[String]) {
        let (version, removed) = (policy.version.clone(), self.engine.enforce(policy));
        warnings.iter().for_each(|warning| tracing::warn!("{}", visible(warning)));
        if removed.is_empty() {
            return tracing::info!("policy reloaded, version {version}");
        }
        let named: Vec<_> = removed.iter().take(MOST_LOGGED).map(|name| visible(name)).collect();
        let more = if removed.len() > MOST_LOGGED { ", and more that the audit log names" } else { "" };
        tracing::warn!("policy reloaded, version {version}; it removes {}{more}", named.join(", "));
    }

    fn keep_last(&self, errors: &[String]) {
        self.engine.note_failed_reload(errors);
        let version = &self.engine.active_policy().policy.version;
        tracing::error!("policy reload failed, so version {version} stays in force: {}", visible(&errors.join(" | ")));
    }
}
