-- A lesson's text never changes: a revision is a new lesson that `replaces` others (a JSON list of ids).
-- Forgetting empties `text` and `vector` and keeps the row, so that ids are not given out again.
CREATE TABLE ow_lessons (
    memory BIGINT NOT NULL,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    replaces TEXT NOT NULL,
    expires_at BIGINT,
    helped BIGINT NOT NULL,
    harmed BIGINT NOT NULL,
    version BIGINT NOT NULL,
    embedder TEXT,
    vector BYTEA,
    PRIMARY KEY (memory, id)
);

-- A row for each lesson that a version changed. `ow_lessons.version` points at the one in force.
CREATE TABLE ow_lesson_standings (
    memory BIGINT NOT NULL,
    lesson TEXT NOT NULL,
    version BIGINT NOT NULL,
    status TEXT NOT NULL,
    trust TEXT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (memory, lesson, version)
) /* clustered */;

CREATE TABLE ow_playbook_versions (
    memory BIGINT NOT NULL,
    version BIGINT NOT NULL,
    at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (memory, version)
) /* clustered */;

-- The tasks already counted for or against a lesson, so that a retry does not count twice.
CREATE TABLE ow_lesson_outcomes (
    memory BIGINT NOT NULL,
    lesson TEXT NOT NULL,
    task_hash TEXT NOT NULL,
    PRIMARY KEY (memory, lesson, task_hash)
) /* clustered */;
