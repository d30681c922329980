-- One row a turn of an agent. `id` is its message's; `seq` is the ledger's position when it was last saved.
-- The figures repeat those in `body`, so that listing runs reads no text. NULL is unknown.
CREATE TABLE ow_traces (
    memory BIGINT NOT NULL,
    id TEXT NOT NULL,
    run TEXT NOT NULL,
    turn BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    at BIGINT NOT NULL,
    status TEXT NOT NULL,
    fallbacks BIGINT NOT NULL,
    input_tokens BIGINT,
    output_tokens BIGINT,
    cost_usd DOUBLE PRECISION,
    redacted SMALLINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (memory, id)
);
CREATE INDEX ow_traces_by_run ON ow_traces (memory, run, turn);
