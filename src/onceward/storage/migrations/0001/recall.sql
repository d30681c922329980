-- The vectors of a run of events. They arrive after the write and in any order, so `serial` is the
-- cursor by which a process catches up. The setting "embedder" says which model made them.
CREATE TABLE ow_vectors (
    memory BIGINT NOT NULL,
    serial BIGINT NOT NULL,
    first_seq BIGINT NOT NULL,
    last_seq BIGINT NOT NULL,
    passages BIGINT NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (memory, serial)
);
