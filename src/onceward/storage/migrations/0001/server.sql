-- Tokens belong to the store. Only a hash of each is kept; `scope` is JSON: rights, memories and prefixes.
CREATE TABLE ow_tokens (
    hash TEXT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    scope TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    revoked_at BIGINT
) /* clustered */;

-- What each Idempotency-Key was answered with. `seq` is the one event that the reply shows, or 0.
-- Forgetting empties `body` and keeps the row, so that a late retry cannot store the text again.
CREATE TABLE ow_replies (
    memory BIGINT NOT NULL,
    key_hash TEXT NOT NULL,
    request_hash TEXT NOT NULL,
    at BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    body TEXT,
    PRIMARY KEY (memory, key_hash)
);
CREATE INDEX ow_replies_by_seq ON ow_replies (memory, seq);
CREATE INDEX ow_replies_by_time ON ow_replies (memory, at);
