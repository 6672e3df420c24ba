-- With these, a total outlasts the window that it was counted in if a later policy lengthens that window.
ALTER TABLE tallies ADD COLUMN limit_id TEXT;
ALTER TABLE tallies ADD COLUMN last_time INTEGER; -- of its latest entry

-- A yes that is not collected lapses at its due time.
UPDATE approvals SET due_time = end_time + (body ->> 'timeout_ms') WHERE state = 'approved' AND call IS NOT NULL;
CREATE INDEX approvals_that_are_bound ON approvals (position) WHERE call IS NOT NULL;

ALTER TABLE backlog ADD COLUMN ended_bytes INTEGER NOT NULL DEFAULT 0;
UPDATE backlog SET ended_bytes = (SELECT coalesce(sum(size), 0) FROM approvals WHERE state != 'pending');
CREATE TRIGGER ended_grow AFTER UPDATE ON approvals WHEN new.state != 'pending' BEGIN
    UPDATE backlog SET ended_bytes = ended_bytes + new.size - old.size * (old.state != 'pending');
END;
CREATE TRIGGER ended_shrink AFTER DELETE ON approvals WHEN old.state != 'pending' BEGIN
    UPDATE backlog SET ended_bytes = ended_bytes - old.size;
END;

-- Audit lines are stored with their change, and dropped once they are in the log.
CREATE TABLE audit_lines (
    position    INTEGER PRIMARY KEY,
    id          TEXT NOT NULL UNIQUE,
    log_id      TEXT NOT NULL,
    create_time INTEGER NOT NULL,
    body        TEXT NOT NULL
) STRICT;

-- The keys of the people who are shown it, as a JSON array. It is NULL in an approval of format 1.
ALTER TABLE approvals ADD COLUMN audience TEXT;
CREATE INDEX approvals_of_format_1 ON approvals (end_time) WHERE audience IS NULL;

CREATE INDEX approvals_by_session_name ON approvals (session_name, state, position);

CREATE TABLE decisions (
    position    INTEGER PRIMARY KEY AUTOINCREMENT,
    id          TEXT NOT NULL UNIQUE,
    decision_id TEXT NOT NULL,
    time        INTEGER NOT NULL,
    has_votes   INTEGER NOT NULL,
    tags        TEXT NOT NULL, -- what it can be searched by, as a JSON array
    audience    TEXT NOT NULL,
    brief       TEXT NOT NULL, -- what an overview counts
    words       TEXT NOT NULL, -- what a search for text looks at, in lower case
    body        TEXT NOT NULL
) STRICT;
CREATE INDEX decisions_by_decision_id ON decisions (decision_id);
CREATE INDEX decisions_by_time ON decisions (time, position, audience, brief);
CREATE INDEX decisions_by_votes ON decisions (has_votes, position);

CREATE TABLE receipts (key BLOB NOT NULL UNIQUE, expire_time INTEGER NOT NULL, body TEXT NOT NULL) STRICT;
CREATE INDEX receipts_by_expire_time ON receipts (expire_time);

CREATE TABLE sign_ins (key BLOB NOT NULL UNIQUE, expire_time INTEGER NOT NULL, body TEXT NOT NULL) STRICT;

CREATE TABLE secrets (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
