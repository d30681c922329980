-- What a framework saved of a conversation, in pieces. `key` ends with the hash of the piece as it was given.
-- `refs` lists the keys of the pieces within it. `source` is the id whose forgetting deletes it.
-- `cut` is NULL unless `source` is its own event; then it is where in `body` that event's text belongs, or -1.
CREATE TABLE ow_pieces (
    memory BIGINT NOT NULL,
    owner TEXT NOT NULL,
    key TEXT /* bytewise */ NOT NULL,
    encoding TEXT NOT NULL,
    body BYTEA NOT NULL,
    refs TEXT NOT NULL,
    source TEXT,
    cut BIGINT,
    masked SMALLINT NOT NULL,
    PRIMARY KEY (memory, owner, key)
);
CREATE INDEX ow_pieces_by_source ON ow_pieces (memory, source) WHERE source IS NOT NULL;

-- LangGraph's checkpoints. `body` is JSON that holds versions and the keys of pieces, and no one's words.
CREATE TABLE ow_checkpoints (
    memory BIGINT NOT NULL,
    owner TEXT NOT NULL,
    namespace TEXT NOT NULL,
    id TEXT /* bytewise */ NOT NULL,
    parent TEXT,
    run TEXT,
    body TEXT NOT NULL,
    PRIMARY KEY (memory, owner, namespace, id)
);

CREATE TABLE ow_checkpoint_writes (
    memory BIGINT NOT NULL,
    owner TEXT NOT NULL,
    namespace TEXT NOT NULL,
    checkpoint TEXT NOT NULL,
    task TEXT NOT NULL,
    position BIGINT NOT NULL,
    path TEXT NOT NULL,
    channel TEXT NOT NULL,
    piece TEXT NOT NULL,
    PRIMARY KEY (memory, owner, namespace, checkpoint, task, position)
) /* clustered */;
