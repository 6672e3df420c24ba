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
)
