-- For both databases: `@` stands for the schema, and a few types are renamed for SQLite.

-- One row. `document` is the epoch's state; `epoch` and `phase` repeat what every write checks.
CREATE TABLE @control (
    epoch bigint NOT NULL,
    phase bigint NOT NULL,
    document text NOT NULL,
    catalog_revision bigint NOT NULL
);

CREATE TABLE @beats (member bigint PRIMARY KEY, count bigint NOT NULL);

-- A row is never removed: that of a deleted thread keeps its commit number, and no name.
CREATE TABLE @threads (
    -- Stands for the key in `records`: it is shorter, and keeps new threads together in the indexes.
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    number bigint NOT NULL,
    head bigint NOT NULL,
    previous bigint NOT NULL,
    -- 0: empty, 1: idle, 2: interrupted, 3: has records but no checkpoint to show
    state bigint NOT NULL,
    latest bigint NOT NULL,
    updated_at bigint NOT NULL,
    deleted_at bigint NOT NULL,
    parked bigint NOT NULL DEFAULT 0,
    -- The transaction that wrote it, where other gateways have no Redis to tell them.
    written bigint,
    key bytea NOT NULL UNIQUE,
    namespace text COLLATE "C" NOT NULL,
    summary bytea NOT NULL
);
CREATE INDEX threads_by_change ON @threads (namespace, updated_at, id) WHERE state IN (1, 2);
CREATE INDEX threads_interrupted ON @threads (namespace, updated_at, id) WHERE state = 2;
CREATE INDEX threads_with_strays ON @threads (updated_at) WHERE state = 3;
CREATE INDEX threads_deleted ON @threads (namespace, deleted_at) WHERE deleted_at > 0;
CREATE INDEX threads_parked ON @threads (namespace) WHERE parked = 1;
CREATE INDEX threads_written ON @threads (written) WHERE written IS NOT NULL;

CREATE TABLE @records (
    thread bigint NOT NULL,
    seq bigint NOT NULL,
    base bigint,
    scope bigint,
    lookup bytea,
    data bytea NOT NULL,
    PRIMARY KEY (thread, seq)
);
CREATE INDEX records_by_lookup ON @records (thread, lookup) WHERE lookup IS NOT NULL;
CREATE INDEX records_by_scope ON @records (scope, lookup, thread) WHERE scope IS NOT NULL;

-- Dead letters: commits that their thread's row counts, and that are not yet in `records`.
CREATE TABLE @parked (
    thread bytea NOT NULL,
    number bigint NOT NULL,
    since bigint NOT NULL,
    error text NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (thread, number)
);

-- The unsynced commits of an epoch that is closing.
CREATE TABLE @inbox (
    thread bytea NOT NULL,
    id bigint NOT NULL,
    acknowledged bigint NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (thread, id)
);

CREATE TABLE @catalog (namespace text PRIMARY KEY, revision bigint NOT NULL, document text NOT NULL);
CREATE INDEX catalog_by_revision ON @catalog (revision);

CREATE TABLE @modules (
    namespace text NOT NULL,
    digest text NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (namespace, digest)
);
