//! The one way to write: a change, its audit lines and its announcements happen together.
//!
//! 1. The change runs in a transaction, which also stores its lines. It is rolled back if the log has no room for them.
//! 2. After the commit, the store's own thread writes the lines and wakes those who wait, so no caller can cancel that.
//! 3. A chore drops the stored lines once they are in the log. A start writes those that a crash kept from it.
//!
//! The line of a call that only adds to a count is not stored, which would double the cost of such a check. It is in the log
//! before its caller is answered, like that of a check that needs no store.

use std::{sync::Arc, time::Duration};

use super::{
    Engine, Error, Role,
    turns::{in_turn_if_large, within},
};
use crate::{
    audit::{self, AuditError, Queued, Reservation},
    call::Digest,
    clock,
    model::{
        Approval, Delivery, Record, State,
        line::{Line, StoredLine},
    },
    store::{Stored, Tx},
    time::Timestamp,
};

/// A line that stays stored for this long has been left by a daemon that is gone, or whose commit's reply was lost.
const ORPHANED_AFTER: Duration = Duration::from_secs(60);
const MOST_UNWRITTEN: usize = 1000;

/// A transaction, and what is to be told once it is committed.
pub struct Change<'a> {
    pub tx: &'a mut dyn Tx,
    /// The engine whose name its records get. A simulation has none, and keeps none.
    pub(super) engine: Option<&'a Engine>,
    events: Events,
}

#[derive(Default)]
struct Events {
    /// Each line's id and JSON.
    lines: Vec<(String, String)>,
    counted_line: Option<String>,
    /// Each changed approval's id, and the digest of its subject.
    approvals: Vec<(String, Digest)>,
    /// The state of each approval that has ended, and how long it was pending.
    ended: Vec<(State, Duration)>,
}

/// The stored lines that this process knows of. New changes are refused while any is unwritten, which bounds them.
#[derive(Default)]
pub struct StoredLines {
    unwritten: Vec<StoredLine>,
    written_ids: Vec<String>,
}

impl<'a> Change<'a> {
    /// Unless `commit` made it, its lines and announcements go nowhere.
    pub fn new(tx: &'a mut dyn Tx) -> Self {
        Self { tx, engine: None, events: Events::default() }
    }

    pub fn now(&self) -> Timestamp {
        self.tx.now()
    }

    pub fn log(&mut self, mut line: Line) -> Result<(), Error> {
        if line.verdict.is_some() && line.approval_id.is_none() && line.grant_id.is_none() {
            self.events.counted_line = Some(audit::encode(&line)?);
        } else {
            let id = uuid::Uuid::new_v4().simple().to_string();
            line.event_id = Some(id.clone());
            self.events.lines.push((id, audit::encode(&line)?));
        }
        Ok(())
    }

    /// Stores an approval, queues the news for its channels, and announces it. `was` is its state before this change.
    pub fn save(&mut self, approval: &Approval, was: State) -> Stored<()> {
        self.tx.save_approval(approval)?;
        if approval.state != State::Pending {
            self.save_record(Record::of_approval(approval))?;
        }
        for delivery in approval.news(self.tx.deliveries_of(&approval.id)?, self.now()) {
            self.save_delivery(&delivery)?;
        }
        self.events.approvals.push((approval.id.clone(), approval.digest()));
        if let Some(end) = approval.end_time.filter(|_| was == State::Pending) {
            self.events.ended.push((approval.state, approval.create_time.until(end)));
        }
        Ok(())
    }

    pub fn save_delivery(&mut self, delivery: &Delivery) -> Stored<()> {
        if delivery.is_finished() { self.tx.drop_delivery(delivery) } else { self.tx.save_delivery(delivery) }
    }

    /// Saves and logs a change to an approval that no vote made.
    pub fn update(&mut self, approval: &Approval, was: State) -> Result<(), Error> {
        self.save(approval, was)?;
        self.log(Line::approval(approval))
    }
}

impl Engine {
    /// Runs a function that changes nothing.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        read: impl FnMut(&mut dyn Tx) -> Stored<T> + Send + 'static,
    ) -> Result<T, Error> {
        Ok(self.store.transact(read, |value| value).await?)
    }

    /// This is `read` for a function that reads approvals, which may be large.
    pub(super) async fn load<T: Send + 'static>(
        &self,
        read: impl FnMut(&mut dyn Tx) -> Stored<T> + Clone + Send + 'static,
    ) -> Result<T, Error> {
        let attempt = move |limit| {
            let mut read = read.clone();
            async move {
                let _loading = self.loading.acquire().await;
                self.store.transact(move |tx| within(limit, || Ok(read(tx)?)), |value| value).await
            }
        };
        in_turn_if_large(attempt).await
    }

    /// This is `commit` for such a function.
    pub(super) async fn load_and_commit<T: Send + 'static>(
        self: &Arc<Self>,
        function: impl FnMut(&Engine, &mut Change) -> Result<T, Error> + Clone + Send + 'static,
    ) -> Result<T, Error> {
        let attempt = move |limit| {
            let mut function = function.clone();
            async move {
                let _loading = self.loading.acquire().await;
                self.commit(move |engine, change| within(limit, || function(engine, change))).await
            }
        };
        in_turn_if_large(attempt).await
    }

    /// Keeps all that `function` does, or nothing. It may be run again, so it must act only through its `Change`.
    pub(super) async fn commit<T: Send + 'static>(
        self: &Arc<Self>,
        mut function: impl FnMut(&Engine, &mut Change) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (engine, publisher) = (self.clone(), self.clone());
        let run = move |tx: &mut dyn Tx| -> Result<_, Error> {
            let mut change = Change { engine: Some(&engine), ..Change::new(tx) };
            let value = function(&engine, &mut change)?;
            let Change { tx, mut events, .. } = change;
            let reservation = engine.reserve_room(&events)?;
            let lines = engine.stored(std::mem::take(&mut events.lines), tx.now());
            lines.iter().try_for_each(|line| tx.save_line(line))?;
            Ok((value, lines, events, reservation))
        };
        let publish = move |(value, lines, events, reservation)| (value, publisher.publish(lines, events, reservation));
        let (value, counted_line) = self.store.transact(run, publish).await?;
        if let Some(queued) = counted_line? {
            queued.finish_with_others().await?;
        }
        Ok(value)
    }

    fn reserve_room(&self, events: &Events) -> Result<Option<Reservation>, Error> {
        let bytes: usize = events.lines.iter().map(|(_, json)| json).chain(&events.counted_line).map(String::len).sum();
        if bytes == 0 {
            return Ok(None);
        }
        self.write_lines(Vec::new()).and_then(|()| self.audit.reserve(bytes)).map(Some).map_err(Error::NoRoomInLog)
    }

    fn stored(&self, lines: Vec<(String, String)>, now: Timestamp) -> Vec<StoredLine> {
        let stored =
            |(id, json)| StoredLine { id, log_id: self.audit.id.clone(), settled: self.audit.settled(now), json };
        lines.into_iter().map(stored).collect()
    }

    /// Logs a line that belongs to no stored change, now or as soon as the log has room.
    pub(super) fn log_when_possible(&self, line: &Line) -> Result<(), AuditError> {
        let lines = self.stored(vec![(String::new(), audit::encode(line)?)], clock::system());
        let has_room = self.stored_lines.lock().unwritten.len() < MOST_UNWRITTEN;
        self.write_lines(if has_room { lines } else { Vec::new() })
    }

    fn publish(
        &self,
        lines: Vec<StoredLine>,
        events: Events,
        room: Option<Reservation>,
    ) -> Result<Option<Queued>, AuditError> {
        // The change holds whether or not this write works, since its lines are stored. A chore reports a failure.
        if !lines.is_empty() {
            let _ = self.write_lines(lines);
        }
        for (id, subject) in events.approvals {
            self.notifier.announce(&id, subject);
        }
        for (state, pending_for) in events.ended {
            self.metrics.approval_ended(state.into(), pending_for);
        }
        events.counted_line.zip(room).map(|(json, room)| room.queue(json)).transpose()
    }

    /// Writes these lines, after any whose write has failed before.
    fn write_lines(&self, mut lines: Vec<StoredLine>) -> Result<(), AuditError> {
        let StoredLines { unwritten, written_ids } = &mut *self.stored_lines.lock();
        let is_late = !unwritten.is_empty();
        unwritten.append(&mut lines);
        if !unwritten.is_empty() {
            self.audit.write_stored(unwritten, is_late)?;
            written_ids.extend(unwritten.drain(..).map(|line| line.id).filter(|id| !id.is_empty()));
        }
        Ok(())
    }

    /// Writes the lines whose write has failed, and drops from the store those that are in the log.
    pub(super) async fn flush_lines(&self) -> Result<(), Error> {
        self.write_lines(Vec::new())?;
        let ids = self.stored_lines.lock().written_ids.clone();
        let count = ids.len();
        if count > 0 {
            let audit = self.audit.clone();
            tokio::task::spawn_blocking(move || audit.sync()).await.map_err(|_| Error::Internal)??;
            self.store.transact(move |tx| tx.drop_lines(&ids), |()| ()).await?;
            let written_ids = &mut self.stored_lines.lock().written_ids;
            written_ids.drain(..count.min(written_ids.len()));
        }
        Ok(())
    }

    /// Writes the stored lines that no running daemon will: at a start this log's own, and later those that are orphaned.
    pub(super) async fn recover_lines(&self, is_start: bool) -> Result<(), Error> {
        loop {
            self.flush_lines().await?;
            if !is_start && !self.leads(Role::Sweeping) {
                return Ok(());
            }
            let log_id = if is_start { self.audit.id.clone() } else { String::new() };
            let before = move |now| if is_start { Timestamp(0) } else { now - ORPHANED_AFTER };
            let mut lines = self.read(move |tx| tx.stored_lines(&log_id, before(tx.now()))).await?;
            if lines.is_empty() {
                return Ok(());
            }
            let ids: Vec<_> = lines.iter().map(|line| line.id.clone()).collect();
            self.audit.keep_missing(&mut lines)?;
            if !lines.is_empty() {
                self.audit.write_stored(&lines, true)?;
            }
            self.stored_lines.lock().written_ids.extend(ids);
        }
    }
}
