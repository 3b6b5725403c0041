"""The store's tables. Each step makes a version from the one before, so none may ever change."""

_VERSION_1 = """
-- `life` is a line's value of the history file. The other columns repeat parts of it, for finding
-- it. `created` is in whole seconds, and 0 if it is not known. Nodes have no namespace or node.
CREATE TABLE pods (
    id INTEGER PRIMARY KEY, namespace TEXT NOT NULL, created INTEGER NOT NULL, name TEXT NOT NULL,
    node TEXT NOT NULL, deleted REAL, life TEXT NOT NULL);
CREATE INDEX pods_by_creation ON pods (namespace, created, name);
CREATE INDEX pods_by_node ON pods (node, namespace, name);
CREATE INDEX pods_by_deletion ON pods (deleted);
CREATE TABLE nodes (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, created INTEGER NOT NULL, deleted REAL,
    life TEXT NOT NULL, UNIQUE (name, created));
CREATE INDEX nodes_by_deletion ON nodes (deleted);

-- Where each watch goes on, and the start of the span that it extends.
CREATE TABLE cursors (
    kind TEXT PRIMARY KEY, version TEXT NOT NULL, since REAL NOT NULL, until REAL NOT NULL);
-- Earlier times in which no pod was missed. Those of the watch have an empty namespace. Those of a
-- seed hold for one namespace, and for the keys of the labels that it had there, a JSON list.
CREATE TABLE spans (
    namespace TEXT NOT NULL, since REAL NOT NULL, until REAL NOT NULL, label_keys TEXT NOT NULL,
    UNIQUE (namespace, since, until, label_keys));
CREATE TABLE seeds (
    since REAL NOT NULL, until REAL NOT NULL, added REAL NOT NULL, scrape_seconds REAL NOT NULL,
    caveats TEXT NOT NULL);
CREATE TABLE sizes (
    buffers TEXT NOT NULL, since REAL NOT NULL, active INTEGER NOT NULL, standby INTEGER NOT NULL,
    PRIMARY KEY (buffers, since)) WITHOUT ROWID;

-- An index of the pods that count for each object. It is complete from `indexed_since` on.
CREATE TABLE selections (
    id INTEGER PRIMARY KEY AUTOINCREMENT, namespace TEXT NOT NULL, selection TEXT NOT NULL UNIQUE,
    indexed_since INTEGER NOT NULL);
CREATE TABLE arrivals (
    selection INTEGER NOT NULL REFERENCES selections ON DELETE CASCADE, created REAL NOT NULL,
    pod INTEGER NOT NULL REFERENCES pods ON DELETE CASCADE, placed REAL, started REAL,
    PRIMARY KEY (selection, created, pod)) WITHOUT ROWID;
CREATE INDEX arrivals_by_pod ON arrivals (pod);
"""

# It rewrites no row, so it takes little time and room.
_VERSION_2 = """
-- A pod's `life` lacks its spec, which many pods share.
CREATE TABLE specs (id INTEGER PRIMARY KEY, spec TEXT NOT NULL UNIQUE);
ALTER TABLE pods ADD COLUMN spec INTEGER;
CREATE INDEX pods_by_spec ON pods (spec) WHERE spec IS NOT NULL;

-- Set if `deleted` is only when it was last seen, before a source that lacked it.
ALTER TABLE pods ADD COLUMN end_is_guessed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE nodes ADD COLUMN end_is_guessed INTEGER NOT NULL DEFAULT 0;

-- What one pod of the buffers requested, as JSON. It is empty if that is not known.
ALTER TABLE sizes ADD COLUMN pod TEXT NOT NULL DEFAULT '{}';

-- Karpenter's NodePools as they were last seen, and when its NodeClaims were created.
CREATE TABLE pools (name TEXT PRIMARY KEY, seen REAL NOT NULL, settings TEXT NOT NULL);
CREATE TABLE orders (
    node TEXT NOT NULL, time REAL NOT NULL, PRIMARY KEY (node, time)) WITHOUT ROWID;
"""

STEPS = (_VERSION_1, _VERSION_2)
