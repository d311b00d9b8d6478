-- `number` orders runs and keys their rows. It is a job's id, so none is ever used twice.
CREATE TABLE runs (
    number     INTEGER PRIMARY KEY AUTOINCREMENT,
    kind       TEXT,             -- with the next four, NULL for a job
    id         TEXT,
    project    TEXT,
    owner      TEXT,             -- the worker that runs its steps
    lender     INTEGER,          -- the seat of the running step that waits for it
    queue      TEXT,             -- a job's
    key        TEXT,
    env        TEXT,             -- the submitter's environment, until the run ends
    state      TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    summary    TEXT,             -- JSON, so that a list replays no long ledger
    plan       TEXT              -- JSON, for a job
) STRICT;
CREATE UNIQUE INDEX named_by_id ON runs (id) WHERE id IS NOT NULL;
CREATE INDEX named_by_project ON runs (kind, project) WHERE id IS NOT NULL;
CREATE INDEX named_by_kind ON runs (kind) WHERE id IS NOT NULL;
CREATE INDEX named_open ON runs (number) WHERE id IS NOT NULL AND state IN ('queued', 'running');
CREATE INDEX jobs_by_state ON runs (queue, state) WHERE queue IS NOT NULL;
CREATE UNIQUE INDEX runs_by_key ON runs (key, coalesce(kind, '')) WHERE key IS NOT NULL;

-- Apart from `runs`, whose row is written again at each step: a pipeline's plan can be megabytes.
CREATE TABLE plans (
    run  INTEGER PRIMARY KEY,
    plan TEXT NOT NULL           -- JSON
) STRICT;

-- The ledger. A run's state, its summary and its rows in `steps` follow from it, in the same transaction.
CREATE TABLE events (
    run  INTEGER NOT NULL,
    seq  INTEGER NOT NULL,
    at   INTEGER NOT NULL,
    body TEXT NOT NULL,          -- JSON
    PRIMARY KEY (run, seq)
) STRICT, WITHOUT ROWID;

-- The queue: only steps that have not ended.
CREATE TABLE steps (
    run       INTEGER NOT NULL,
    step      INTEGER NOT NULL,
    lane      TEXT NOT NULL,
    worker    TEXT,                        -- NULL while it waits
    stopping  INTEGER NOT NULL DEFAULT 0,
    -- The rest is for jobs and the steps of pipelines.
    queue     TEXT,                        -- a pipeline has one of its own, `#` and its number
    priority  INTEGER NOT NULL DEFAULT 0,
    locks     TEXT,                        -- JSON
    due_at    INTEGER,                     -- NULL once it is due
    is_retry  INTEGER NOT NULL DEFAULT 0,
    has_needs INTEGER NOT NULL DEFAULT 0,
    parked_on TEXT NOT NULL DEFAULT '',    -- the lock that it last found held
    lender    INTEGER,                     -- the seat of the running step that waits for it
    ticket    TEXT,                        -- JSON: where its keeper records it
    PRIMARY KEY (run, step)
) STRICT, WITHOUT ROWID;
CREATE INDEX steps_running ON steps (worker) WHERE worker IS NOT NULL;
CREATE INDEX steps_ready ON steps (queue, parked_on, priority DESC, run, step)
    WHERE queue IS NOT NULL AND worker IS NULL AND due_at IS NULL AND has_needs = 0;
CREATE INDEX steps_delayed ON steps (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX steps_retrying ON steps (queue) WHERE due_at IS NOT NULL AND is_retry = 1;
CREATE INDEX steps_awaited ON steps (lender, priority DESC, run, step) WHERE lender IS NOT NULL;

-- Only needs that are not met yet.
CREATE TABLE needs (
    run    INTEGER NOT NULL,
    needed INTEGER NOT NULL,
    PRIMARY KEY (run, needed)
) STRICT, WITHOUT ROWID;
CREATE INDEX needs_by_needed ON needs (needed);

CREATE TABLE queues (
    name   TEXT PRIMARY KEY,
    paused INTEGER NOT NULL DEFAULT 0,
    slots  INTEGER,
    rate   TEXT
) STRICT, WITHOUT ROWID;
INSERT INTO queues (name) VALUES ('default');

-- The latest starts of each queue that has a rate limit.
CREATE TABLE starts (
    queue   TEXT NOT NULL,
    ordinal INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    PRIMARY KEY (queue, ordinal)
) STRICT, WITHOUT ROWID;

-- Kept by triggers, so that counting costs the same with a million jobs.
CREATE TABLE counts (
    queue TEXT NOT NULL,
    state TEXT NOT NULL,
    jobs  INTEGER NOT NULL,
    PRIMARY KEY (queue, state)
) STRICT, WITHOUT ROWID;
CREATE TRIGGER count_moved AFTER UPDATE OF state ON runs WHEN new.queue IS NOT NULL AND new.state != old.state BEGIN
    UPDATE counts SET jobs = jobs - 1 WHERE queue = old.queue AND state = old.state;
    INSERT INTO counts VALUES (new.queue, new.state, 1) ON CONFLICT DO UPDATE SET jobs = jobs + 1;
END;
CREATE TRIGGER count_removed AFTER DELETE ON runs WHEN old.queue IS NOT NULL BEGIN
    UPDATE counts SET jobs = jobs - 1 WHERE queue = old.queue AND state = old.state;
END;

-- Each is a file, never a row: deleted rows linger in the write-ahead log.
CREATE TABLE environments (
    id    TEXT PRIMARY KEY,
    users INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX environments_unused ON environments (id) WHERE users = 0;
CREATE TRIGGER environment_released AFTER UPDATE OF env ON runs WHEN old.env IS NOT NULL AND new.env IS NOT old.env BEGIN
    UPDATE environments SET users = users - 1 WHERE id = old.env;
END;

CREATE TABLE schedules (
    name     TEXT PRIMARY KEY,
    next_at  INTEGER,            -- NULL while it is paused, or if it never fires again
    env      TEXT NOT NULL,
    schedule TEXT NOT NULL       -- JSON
) STRICT, WITHOUT ROWID;
CREATE INDEX schedules_due ON schedules (next_at) WHERE next_at IS NOT NULL;

CREATE TABLE workers (
    id            TEXT PRIMARY KEY,
    profile       TEXT NOT NULL,                -- JSON
    wants_news    INTEGER NOT NULL DEFAULT 0,
    draining      INTEGER NOT NULL DEFAULT 0,
    told_to_leave INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;

CREATE TABLE housekeeping (last_at INTEGER NOT NULL) STRICT;
INSERT INTO housekeeping VALUES (CAST(unixepoch('subsec') * 1000 AS INTEGER));

-- Those that hold the quiet lock or wait for it. Each is alive as long as its beacon is.
CREATE TABLE measurers (
    id   TEXT PRIMARY KEY,
    seat INTEGER,                -- the step that it runs in
    turn INTEGER                 -- NULL while it waits for the other steps of its pipeline
) STRICT, WITHOUT ROWID;

CREATE TABLE comparisons (
    project TEXT NOT NULL,
    name    TEXT NOT NULL,
    report  TEXT NOT NULL        -- JSON
) STRICT;
CREATE INDEX comparisons_by_name ON comparisons (project, name);
