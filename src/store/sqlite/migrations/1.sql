CREATE TABLE approvals (
    position   INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT NOT NULL UNIQUE,
    call       BLOB UNIQUE, -- the call's digest, until the outcome is collected or lapses
    session    BLOB NOT NULL, -- the digest of the two names below
    agent_name TEXT NOT NULL,
    session_name TEXT NOT NULL,
    state      TEXT NOT NULL,
    due_time   INTEGER, -- while pending
    end_time   INTEGER,
    rank       INTEGER NOT NULL, -- 0 for the highest risk
    words      TEXT NOT NULL, -- what a search looks at, in lower case
    size       INTEGER NOT NULL,
    body       TEXT NOT NULL
) STRICT;
CREATE INDEX approvals_by_state ON approvals (state, position);
CREATE INDEX approvals_by_rank ON approvals (rank, position) WHERE state = 'pending';
CREATE INDEX approvals_by_session ON approvals (session, state);
CREATE INDEX approvals_by_due_time ON approvals (due_time) WHERE due_time IS NOT NULL;
CREATE INDEX approvals_by_end_time ON approvals (end_time) WHERE end_time IS NOT NULL;

-- Kept by triggers, so that the limits cost the same however many approvals are pending.
CREATE TABLE backlog (count INTEGER NOT NULL, bytes INTEGER NOT NULL) STRICT;
INSERT INTO backlog VALUES (0, 0);
CREATE TRIGGER backlog_grows AFTER INSERT ON approvals WHEN new.state = 'pending' BEGIN
    UPDATE backlog SET count = count + 1, bytes = bytes + new.size;
END;
CREATE TRIGGER backlog_changes AFTER UPDATE ON approvals WHEN old.state = 'pending' BEGIN
    UPDATE backlog SET count = count - (new.state != 'pending'),
                       bytes = bytes - old.size + new.size * (new.state = 'pending');
END;

CREATE TABLE sessions (
    session   BLOB PRIMARY KEY,
    last_time INTEGER NOT NULL,
    body      TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX sessions_by_last_time ON sessions (last_time);

CREATE TABLE tallies (
    key         BLOB NOT NULL UNIQUE, -- the digest of the limit and of what it is counted for
    session     BLOB, -- if it is counted for each session
    expire_time INTEGER, -- if it has a window
    body        TEXT NOT NULL
) STRICT;
CREATE INDEX tallies_by_session ON tallies (session) WHERE session IS NOT NULL;
CREATE INDEX tallies_by_expire_time ON tallies (expire_time) WHERE expire_time IS NOT NULL;
CREATE TRIGGER tallies_end_with_session AFTER DELETE ON sessions BEGIN
    DELETE FROM tallies WHERE session = old.session AND expire_time IS NULL;
END;

CREATE TABLE grants (
    position     INTEGER PRIMARY KEY AUTOINCREMENT,
    id           TEXT NOT NULL UNIQUE,
    key          BLOB NOT NULL, -- the digest of all that a call must share with it
    session      BLOB, -- unless it is for any session
    agent_name   TEXT NOT NULL,
    session_name TEXT NOT NULL,
    expire_time  INTEGER NOT NULL,
    body         TEXT NOT NULL
) STRICT;
CREATE INDEX grants_by_key ON grants (key, expire_time);
CREATE INDEX grants_by_session ON grants (session);
CREATE INDEX grants_by_expire_time ON grants (expire_time);

CREATE TABLE planned_calls (
    approval_id TEXT NOT NULL,
    step        INTEGER NOT NULL,
    key         BLOB NOT NULL, -- the digest of the caller and the tool
    session     BLOB NOT NULL,
    expire_time INTEGER NOT NULL,
    body        TEXT NOT NULL,
    PRIMARY KEY (approval_id, step)
) STRICT;
CREATE INDEX planned_calls_by_key ON planned_calls (key, expire_time, step);
CREATE INDEX planned_calls_by_session ON planned_calls (session);
CREATE INDEX planned_calls_by_expire_time ON planned_calls (expire_time);

CREATE TABLE overrides (
    position    INTEGER PRIMARY KEY AUTOINCREMENT,
    id          TEXT NOT NULL UNIQUE,
    expire_time INTEGER,
    body        TEXT NOT NULL
) STRICT;

CREATE TABLE outbox (
    approval_id TEXT NOT NULL,
    channel     TEXT NOT NULL,
    due_time    INTEGER, -- while there is something to send
    expire_time INTEGER NOT NULL,
    body        TEXT NOT NULL,
    PRIMARY KEY (approval_id, channel)
) STRICT;
CREATE INDEX outbox_by_due_time ON outbox (channel, due_time) WHERE due_time IS NOT NULL;
CREATE INDEX outbox_by_expire_time ON outbox (expire_time);
