ALTER TABLE askfirst_tallies ADD COLUMN limit_id text, ADD COLUMN last_time bigint;
