-- Declared statistics: one tally a time bucket ('' without buckets). Rows with `expired` = 1 are the
-- checkpoint: the share of the tally that came from events which retention has since dropped.
CREATE TABLE ow_tallies (
    memory BIGINT NOT NULL,
    name TEXT NOT NULL,
    expired SMALLINT NOT NULL,
    bucket TEXT NOT NULL,
    events BIGINT NOT NULL,
    numbers BIGINT NOT NULL,
    others BIGINT NOT NULL,
    total TEXT NOT NULL,
    PRIMARY KEY (memory, name, expired, bucket)
) /* clustered */;
