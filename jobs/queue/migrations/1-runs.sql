-- `number` orders runs and keys their rows; `id` is what users see.
CREATE TABLE runs (
    number     INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    kind       TEXT NOT NULL,
    project    TEXT NOT NULL,
    state      TEXT NOT NULL,
    owner      TEXT,             -- the worker that runs its steps
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    summary    TEXT NOT NULL,    -- JSON, so that a list replays no ledger
    plan       TEXT NOT NULL     -- JSON
) STRICT;
CREATE INDEX runs_by_project ON runs (project, number);

-- The ledger. Everything else about a run's progress is derived from it in the same transaction.
CREATE TABLE events (
    run  INTEGER NOT NULL,
    seq  INTEGER NOT NULL,
    at   INTEGER NOT NULL,
    body TEXT NOT NULL,          -- JSON
    PRIMARY KEY (run, seq)
) STRICT, WITHOUT ROWID;

-- The queue: only steps that have not ended.
CREATE TABLE steps (
    run    INTEGER NOT NULL,
    step   INTEGER NOT NULL,
    lane   TEXT NOT NULL,
    worker TEXT,                 -- NULL while it waits
    PRIMARY KEY (run, step)
) STRICT, WITHOUT ROWID;
CREATE INDEX steps_running ON steps (worker) WHERE worker IS NOT NULL;

CREATE TABLE workers (
    id      TEXT PRIMARY KEY,
    blocked INTEGER NOT NULL DEFAULT 0   -- it waits for another worker's step to end
) STRICT, WITHOUT ROWID;
