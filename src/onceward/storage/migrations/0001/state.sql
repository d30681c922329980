-- Values, authorities and reasons stay in the events. These tables say which event holds when.
-- `key` is a hash of subject and field.

-- One row a fact: how many versions it has had, and the one that took effect last.
-- The names are NULL once every event of the fact is forgotten.
CREATE TABLE ow_facts (
    memory BIGINT NOT NULL,
    key TEXT NOT NULL,
    subject TEXT /* bytewise */,
    field TEXT /* bytewise */,
    folded_subject TEXT,
    versions BIGINT NOT NULL,
    version BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    valid_from BIGINT NOT NULL,
    valid_until BIGINT,
    status TEXT NOT NULL,
    value_hash TEXT,
    PRIMARY KEY (memory, key)
) /* clustered */;
-- Partial, so that no planner can take one of them for a look-up by key.
CREATE INDEX ow_facts_by_name ON ow_facts (memory, subject, field) WHERE subject IS NOT NULL;
CREATE INDEX ow_facts_by_folded_subject ON ow_facts (memory, folded_subject) WHERE folded_subject IS NOT NULL;
CREATE INDEX ow_facts_by_value ON ow_facts (memory, field, value_hash) WHERE field IS NOT NULL;

-- One row a commit. It outlives a forgotten event, so that its number and its period stay taken.
CREATE TABLE ow_fact_versions (
    memory BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    key TEXT NOT NULL,
    version BIGINT NOT NULL,
    valid_from BIGINT NOT NULL,
    valid_until BIGINT,
    recorded_at BIGINT NOT NULL,
    retracted SMALLINT NOT NULL,
    void_seq BIGINT,
    void_at BIGINT,
    forgotten SMALLINT NOT NULL,
    moved SMALLINT NOT NULL,
    PRIMARY KEY (memory, seq)
) /* clustered */;
CREATE INDEX ow_fact_versions_by_time ON ow_fact_versions (memory, key, valid_from, seq);

-- An open proposal is pending while it is later than its fact's row, and superseded after that.
CREATE TABLE ow_fact_proposals (
    memory BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    key TEXT NOT NULL,
    at BIGINT NOT NULL,
    against BIGINT NOT NULL,
    status TEXT NOT NULL,
    decided_seq BIGINT,
    PRIMARY KEY (memory, seq)
) /* clustered */;
CREATE INDEX ow_fact_proposals_by_time ON ow_fact_proposals (memory, key, at, seq);
