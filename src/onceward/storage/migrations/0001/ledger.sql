-- One row a memory. `seq` is its last position; `epoch` moves when cached indexes must be dropped.
-- `memory` is random, so that a memory erased and made again is never taken for its predecessor.
CREATE TABLE ow_memories (
    name TEXT PRIMARY KEY,
    memory BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    epoch BIGINT NOT NULL,
    timezone TEXT NOT NULL
) /* clustered */;

CREATE TABLE ow_events (
    memory BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    id TEXT NOT NULL,
    at BIGINT NOT NULL,
    kind TEXT NOT NULL,
    role TEXT,
    actor TEXT,
    thread TEXT,
    subject TEXT,
    call_id TEXT,
    text TEXT NOT NULL,
    tags TEXT,
    data TEXT,
    fact TEXT,
    replaces TEXT,
    recorded_at BIGINT NOT NULL,
    dated SMALLINT NOT NULL,
    replaces_seq BIGINT,
    replaced_by BIGINT,
    PRIMARY KEY (memory, seq)
) /* clustered */;
CREATE UNIQUE INDEX ow_events_by_id ON ow_events (memory, id);
CREATE INDEX ow_events_by_time ON ow_events (memory, at, seq);

-- What is left of an event that was forgotten or has expired.
CREATE TABLE ow_tombstones (
    memory BIGINT NOT NULL,
    id_hash TEXT NOT NULL,
    seq BIGINT NOT NULL,
    reason TEXT NOT NULL,
    removed_at BIGINT NOT NULL,
    PRIMARY KEY (memory, id_hash)
) /* clustered */;

CREATE TABLE ow_settings (
    memory BIGINT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (memory, name)
) /* clustered */;

-- Prebuilt parts of the in-process indexes. Any of them can be dropped and built again.
CREATE TABLE ow_segments (
    memory BIGINT NOT NULL,
    family TEXT NOT NULL,
    name TEXT NOT NULL,
    first_seq BIGINT NOT NULL,
    last_seq BIGINT NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (memory, family, name, first_seq)
);

-- Bookkeeping that is no event: snapshots, cursors, checkpoints.
CREATE TABLE ow_records (
    memory BIGINT NOT NULL,
    family TEXT NOT NULL,
    key TEXT /* bytewise */ NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (memory, family, key)
);

-- Which events each derived record was drawn from, so that forgetting finds it.
CREATE TABLE ow_sources (
    memory BIGINT NOT NULL,
    family TEXT NOT NULL,
    source TEXT NOT NULL,
    key TEXT NOT NULL,
    PRIMARY KEY (memory, source, family, key)
) /* clustered */;
CREATE INDEX ow_sources_by_key ON ow_sources (memory, family, key);
