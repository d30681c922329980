-- One row an operation. `body` is its frozen payload and its history; the other columns are drawn from it.
CREATE TABLE ow_operations (
    memory BIGINT NOT NULL,
    number BIGINT NOT NULL,
    key TEXT NOT NULL,
    action TEXT NOT NULL,
    identity TEXT NOT NULL,
    status TEXT NOT NULL,
    stage SMALLINT NOT NULL,
    completed_at BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (memory, number)
) /* clustered */;
CREATE UNIQUE INDEX ow_operations_by_key ON ow_operations (memory, key);
CREATE INDEX ow_operations_by_stage ON ow_operations (memory, stage, completed_at, identity);

-- Which operations answer a request. Both are hashes, so a repeat is still known after forgetting.
CREATE TABLE ow_requests (
    memory BIGINT NOT NULL,
    identity TEXT NOT NULL,
    request TEXT NOT NULL,
    number BIGINT NOT NULL,
    PRIMARY KEY (memory, identity, request, number)
) /* clustered */;
