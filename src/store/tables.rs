//! What a transaction can do, with one trait for each kind of record. Both databases implement them all.
//!
//! Writes to approvals, grants, plan steps and overrides are on the disk before the transaction is reported done. An expired
//! grant, plan step or override is never returned.

use std::time::Duration;

use super::{
    Backlog, News, Page, Query, Retention, Stored,
    search::{Cursor, Found, RecordSearch, Search},
};
use crate::{
    call::Digest,
    model::{
        Approval, ApprovedStep, DaemonStatus, Delivery, Grant, Receipt, Record, Session, SignIn, Total,
        line::StoredLine, overview::Brief,
    },
    policy::{Audience, Limit, Override},
    time::Timestamp,
};

/// One transaction. What it has read to decide on cannot change before it ends.
pub trait Tx:
    Approvals + Grants + Steps + Overrides + Outbox + Sessions + Totals + AuditLines + Records + Receipts + SignIns
{
    /// The database's time.
    fn now(&self) -> Timestamp;

    /// Moves the deadlines that follow this process's clock, which is about to jump by so many milliseconds.
    fn move_deadlines(&mut self, _jump: i64) -> Stored<()> {
        Ok(())
    }

    /// Keeps other transactions off a session. It comes before anything of that session is read, but for `approval`,
    /// which locks the approval's session itself.
    fn lock(&mut self, _session: Digest) -> Stored<()> {
        Ok(())
    }

    /// This is absent if no other daemon can use the database.
    fn fleet(&mut self) -> Option<&mut dyn Fleet> {
        None
    }

    /// Drops some of what is past its retention, gives the room back, and returns how many records it dropped.
    fn purge(&mut self, retention: Retention) -> Stored<usize>;
}

pub trait Approvals {
    fn approval(&mut self, id: &str) -> Stored<Option<Approval>>;
    /// The approval that is bound to the subject with this digest.
    fn approval_for(&mut self, subject: Digest) -> Stored<Option<Approval>>;
    fn save_approval(&mut self, approval: &Approval) -> Stored<()>;
    fn list_approvals(&mut self, query: &Query) -> Stored<Page<Approval>>;
    /// Lists those that are still bound to their subjects, whatever the query's state. It locks none of them.
    fn list_bound_approvals(&mut self, query: &Query) -> Stored<Page<Approval>>;
    /// The first page of those that can still let a call of this session through.
    fn open_approvals_of(&mut self, session: Digest) -> Stored<Page<Approval>>;
    fn search_approvals(&mut self, search: &Search) -> Stored<Found>;
    /// Some of the approvals whose due time has come.
    fn due_approvals(&mut self) -> Stored<Vec<Approval>>;
    fn pending(&mut self) -> Stored<Backlog>;
    /// This is for the limits, just after an approval has opened. It may miss what happened elsewhere in the last second.
    fn pending_roughly(&mut self) -> Stored<Backlog> {
        self.pending()
    }
    fn pending_in_session(&mut self, session: Digest) -> Stored<u64>;
    fn pending_for(&mut self, audience: &Audience) -> Stored<u64>;
}

pub trait Grants {
    /// The first to expire comes first.
    fn grants_with_key(&mut self, key: Digest) -> Stored<Vec<Grant>>;
    fn list_grants(&mut self, query: &Query) -> Stored<Page<Grant>>;
    fn grant_count(&mut self) -> Stored<u64>;
    fn save_grant(&mut self, grant: &Grant) -> Stored<()>;
    fn drop_grant(&mut self, id: &str) -> Stored<Option<Grant>>;
    /// Returns how many grants the session had.
    fn drop_grants(&mut self, session: Digest) -> Stored<usize>;
}

pub trait Steps {
    fn steps_with_key(&mut self, key: Digest) -> Stored<Vec<ApprovedStep>>;
    fn save_step(&mut self, step: &ApprovedStep) -> Stored<()>;
    fn drop_step(&mut self, step: &ApprovedStep) -> Stored<()>;
    /// Drops the steps of one plan, or else all of the session's.
    fn drop_steps(&mut self, session: Digest, approval_id: Option<&str>) -> Stored<()>;
}

pub trait Overrides {
    /// The oldest comes first.
    fn overrides(&mut self) -> Stored<Vec<Override>>;
    fn save_override(&mut self, entry: &Override) -> Stored<()>;
    fn drop_override(&mut self, id: &str) -> Stored<()>;
}

pub trait Outbox {
    fn deliveries_of(&mut self, approval_id: &str) -> Stored<Vec<Delivery>>;
    /// The longest overdue comes first.
    fn due_deliveries(&mut self, channel: &str, most: usize) -> Stored<Vec<Delivery>>;
    fn save_delivery(&mut self, delivery: &Delivery) -> Stored<()>;
    fn drop_delivery(&mut self, delivery: &Delivery) -> Stored<()>;
}

pub trait Sessions {
    fn session(&mut self, digest: Digest) -> Stored<Session>;
    /// This also marks the session as in use.
    fn save_session(&mut self, digest: Digest, session: &Session) -> Stored<()>;
    /// Marks the sessions as in use, if they are stored.
    fn touch_sessions(&mut self, digests: &[Digest]) -> Stored<()>;
    /// Drops the session's count, labels and totals.
    fn forget_session(&mut self, session: Digest) -> Stored<()>;
}

pub trait Totals {
    fn total(&mut self, key: Digest) -> Stored<Total>;
    /// A total that has a session and no window is dropped once that session is idle.
    fn save_total(&mut self, key: Digest, total: &Total, session: Option<Digest>, limit: &Limit) -> Stored<()>;
    /// Gives the expired totals of a limit the expiry that its present window calls for. It comes before `purge`.
    fn extend_totals(&mut self, limit_id: &str, window: Option<Duration>) -> Stored<()>;
    fn limits_with_expired_totals(&mut self) -> Stored<Vec<String>>;
}

pub trait AuditLines {
    fn save_line(&mut self, line: &StoredLine) -> Stored<()>;
    /// The oldest of the lines that are meant for this log, or that were stored before this time.
    fn stored_lines(&mut self, log_id: &str, before: Timestamp) -> Stored<Vec<StoredLine>>;
    fn drop_lines(&mut self, ids: &[String]) -> Stored<()>;
}

pub trait Records {
    fn record(&mut self, id: &str) -> Stored<Option<Record>>;
    fn record_of_decision(&mut self, decision_id: &str) -> Stored<Option<Record>>;
    fn save_record(&mut self, record: &Record) -> Stored<()>;
    fn search_records(&mut self, search: &RecordSearch) -> Stored<Page<Record, Cursor>>;
    /// One stretch of the search's times and audience. It ignores the tags, the text and the size.
    fn briefs(&mut self, search: &RecordSearch) -> Stored<Page<(Timestamp, Brief), Cursor>>;
    /// The id of an approval that ended under database format 1, and has not been saved since.
    fn unrecorded_approval(&mut self) -> Stored<Option<String>>;
    /// Drops some of the oldest that are past their number, and returns how many it dropped.
    fn trim_records(&mut self, retention: Retention) -> Stored<usize>;
}

pub trait Receipts {
    /// This locks the key, whether or not it has a receipt.
    fn receipt(&mut self, key: Digest) -> Stored<Option<Receipt>>;
    fn save_receipt(&mut self, key: Digest, receipt: &Receipt, expire_time: Timestamp) -> Stored<()>;
    /// The secret that all daemons have under this name. It is `new` if there was none.
    fn secret(&mut self, name: &str, new: &str) -> Stored<String>;
}

pub trait SignIns {
    fn sign_in(&mut self, key: Digest) -> Stored<Option<SignIn>>;
    /// The first to expire comes first.
    fn sign_ins(&mut self) -> Stored<Vec<SignIn>>;
    fn save_sign_in(&mut self, sign_in: &SignIn) -> Stored<()>;
    fn drop_sign_in(&mut self, key: Digest) -> Stored<()>;
}

/// What daemons on one database need in order to work together.
pub trait Fleet {
    /// What other daemons have changed since the bookmark.
    fn news(&mut self, bookmark: Option<&str>) -> Stored<News>;
    /// Whether one of the roles is not held by another daemon.
    fn may_lead(&mut self, roles: &[String]) -> Stored<bool>;
    /// Takes or renews the roles that no other daemon has, gives up the rest, and returns those that it has.
    fn lead(&mut self, roles: &[String], term: Duration) -> Stored<Vec<String>>;
    /// Says that a daemon runs or, with no status, that it has stopped. Its wish for retention outlasts it by a week.
    fn check_in(&mut self, log_id: &str, status: Option<&DaemonStatus>, retention: Retention) -> Stored<()>;
    fn daemons_seen_since(&mut self, time: Timestamp) -> Stored<Vec<DaemonStatus>>;
}
