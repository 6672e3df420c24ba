ALTER TABLE askfirst_tallies ADD COLUMN limit_id text, ADD COLUMN last_time bigint;

-- A yes that is not collected lapses at its due time.
UPDATE askfirst_approvals SET due_time = lapse_time WHERE state = 'approved' AND call IS NOT NULL;
CREATE INDEX ON askfirst_approvals (namespace, position) WHERE call IS NOT NULL;
CREATE INDEX ON askfirst_approvals (namespace) INCLUDE (size) WHERE end_time IS NOT NULL;

CREATE TABLE askfirst_audit_lines (
    namespace   text NOT NULL,
    id          text NOT NULL,
    position    bigint GENERATED ALWAYS AS IDENTITY,
    log_id      text NOT NULL,
    create_time bigint NOT NULL,
    body        text NOT NULL,
    PRIMARY KEY (id, namespace)
);

ALTER TABLE askfirst_approvals ADD COLUMN audience text[];
CREATE INDEX ON askfirst_approvals (namespace, end_time) WHERE audience IS NULL;

-- An index cannot hold a name of any length.
CREATE INDEX ON askfirst_approvals (left(session_name, 200), namespace, state, position);

CREATE TABLE askfirst_decisions (
    namespace   text NOT NULL,
    id          text NOT NULL,
    position    bigint GENERATED ALWAYS AS IDENTITY,
    decision_id text NOT NULL,
    time        bigint NOT NULL,
    has_votes   bigint NOT NULL,
    tags        text[] NOT NULL,
    audience    text[] NOT NULL,
    brief       text NOT NULL,
    words       text NOT NULL,
    body        text NOT NULL,
    PRIMARY KEY (id, namespace)
);
CREATE INDEX ON askfirst_decisions (decision_id);
CREATE INDEX ON askfirst_decisions (namespace, time, position);
CREATE INDEX ON askfirst_decisions (namespace, has_votes, position);

CREATE TABLE askfirst_receipts (
    namespace   text NOT NULL,
    key         bytea NOT NULL,
    expire_time bigint NOT NULL,
    body        text NOT NULL,
    PRIMARY KEY (key, namespace)
);
CREATE INDEX ON askfirst_receipts (expire_time);

CREATE TABLE askfirst_sign_ins (
    namespace   text NOT NULL,
    key         bytea NOT NULL,
    expire_time bigint NOT NULL,
    body        text NOT NULL,
    PRIMARY KEY (namespace, key)
);

CREATE TABLE askfirst_secrets (namespace text NOT NULL, name text NOT NULL, value text NOT NULL, PRIMARY KEY (namespace, name));

-- Each daemon says how much of the past it wants kept, and the namespace keeps the most that any does.
CREATE TABLE askfirst_daemons (
    namespace   text NOT NULL,
    log_id      text NOT NULL,
    seen_time   bigint NOT NULL,
    approval_ms bigint NOT NULL,
    session_ms  bigint NOT NULL,
    ended_bytes bigint NOT NULL,
    body        text, -- until it stops
    decisions   bigint NOT NULL,
    PRIMARY KEY (namespace, log_id)
)
