-- The columns mean what they mean in SQLite's schema.
CREATE TABLE askfirst_approvals (
    namespace    text NOT NULL,
    id           text NOT NULL,
    position     bigint GENERATED ALWAYS AS IDENTITY,
    digest       bytea NOT NULL, -- the subject's, which outlasts `call`
    call         bytea,
    session      bytea NOT NULL,
    agent_name   text NOT NULL,
    session_name text NOT NULL,
    state        text NOT NULL,
    due_time     bigint,
    end_time     bigint,
    lapse_time   bigint, -- until then, an outcome may be collected
    rank         bigint NOT NULL,
    words        text NOT NULL,
    size         bigint NOT NULL,
    body         text NOT NULL,
    written_in   xid8 NOT NULL, -- with `written_by`, how other daemons learn of a change
    written_by   text NOT NULL,
    PRIMARY KEY (namespace, id)
);
CREATE UNIQUE INDEX ON askfirst_approvals (namespace, call) WHERE call IS NOT NULL;
CREATE INDEX ON askfirst_approvals (namespace, state, position);
CREATE INDEX ON askfirst_approvals (namespace, rank, position) INCLUDE (size) WHERE state = 'pending';
CREATE INDEX ON askfirst_approvals (session, namespace) WHERE call IS NOT NULL;
CREATE INDEX ON askfirst_approvals (namespace, due_time) WHERE due_time IS NOT NULL;
CREATE INDEX ON askfirst_approvals (namespace, end_time, position) WHERE end_time IS NOT NULL;
CREATE INDEX ON askfirst_approvals (namespace, written_in);

CREATE TABLE askfirst_sessions (
    namespace text NOT NULL,
    session   bytea NOT NULL,
    last_time bigint NOT NULL,
    body      text NOT NULL,
    PRIMARY KEY (session, namespace)
);
-- The namespace comes last, so that no plan looks for one session through this.
CREATE INDEX ON askfirst_sessions (last_time);

CREATE TABLE askfirst_tallies (
    namespace   text NOT NULL,
    key         bytea NOT NULL,
    session     bytea,
    expire_time bigint,
    body        text NOT NULL,
    PRIMARY KEY (key, namespace)
);
CREATE INDEX ON askfirst_tallies (session) WHERE session IS NOT NULL;
CREATE INDEX ON askfirst_tallies (expire_time) WHERE expire_time IS NOT NULL;

CREATE TABLE askfirst_grants (
    namespace    text NOT NULL,
    id           text NOT NULL,
    position     bigint GENERATED ALWAYS AS IDENTITY,
    key          bytea NOT NULL,
    session      bytea,
    agent_name   text NOT NULL,
    session_name text NOT NULL,
    expire_time  bigint NOT NULL,
    body         text NOT NULL,
    PRIMARY KEY (id, namespace)
);
CREATE INDEX ON askfirst_grants (key, expire_time);
CREATE INDEX ON askfirst_grants (session);
CREATE INDEX ON askfirst_grants (position);
CREATE INDEX ON askfirst_grants (expire_time);

CREATE TABLE askfirst_planned_calls (
    namespace   text NOT NULL,
    approval_id text NOT NULL,
    step        bigint NOT NULL,
    key         bytea NOT NULL,
    session     bytea NOT NULL,
    expire_time bigint NOT NULL,
    body        text NOT NULL,
    PRIMARY KEY (approval_id, step, namespace)
);
CREATE INDEX ON askfirst_planned_calls (key, expire_time, step);
CREATE INDEX ON askfirst_planned_calls (session);
CREATE INDEX ON askfirst_planned_calls (expire_time);

CREATE TABLE askfirst_overrides (
    namespace   text NOT NULL,
    id          text NOT NULL,
    position    bigint GENERATED ALWAYS AS IDENTITY,
    expire_time bigint,
    body        text NOT NULL,
    PRIMARY KEY (namespace, id)
);

CREATE TABLE askfirst_outbox (
    namespace   text NOT NULL,
    approval_id text NOT NULL,
    channel     text NOT NULL,
    due_time    bigint,
    expire_time bigint NOT NULL,
    body        text NOT NULL,
    PRIMARY KEY (approval_id, channel, namespace)
);
CREATE INDEX ON askfirst_outbox (channel, due_time) WHERE due_time IS NOT NULL;
CREATE INDEX ON askfirst_outbox (expire_time);

CREATE TABLE askfirst_leases (
    namespace   text NOT NULL,
    role        text NOT NULL,
    holder      text NOT NULL,
    expire_time bigint NOT NULL,
    PRIMARY KEY (namespace, role)
);
