PRAGMA application_id = 1414680397;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE arrivals (
    selection INTEGER NOT NULL REFERENCES selections ON DELETE CASCADE, created REAL NOT NULL,
    pod INTEGER NOT NULL REFERENCES pods ON DELETE CASCADE, placed REAL, started REAL,
    PRIMARY KEY (selection, created, pod)) WITHOUT ROWID;
INSERT INTO "arrivals" VALUES(1,1790000010.0,1,1790000011.0,1790000012.0);
INSERT INTO "arrivals" VALUES(1,1790000210.0,2,1790000220.0,1790000222.0);
INSERT INTO "arrivals" VALUES(1,1790000260.0,3,4200000000.0,4200000000.0);
INSERT INTO "arrivals" VALUES(1,1790000270.0,4,NULL,NULL);
CREATE TABLE cursors (
    kind TEXT PRIMARY KEY, version TEXT NOT NULL, since REAL NOT NULL, until REAL NOT NULL);
INSERT INTO "cursors" VALUES('pods','2',1790000200.0,1790000300.0);
CREATE TABLE nodes (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, created INTEGER NOT NULL, deleted REAL,
    life TEXT NOT NULL, end_is_guessed INTEGER NOT NULL DEFAULT 0, UNIQUE (name, created));
INSERT INTO "nodes" VALUES(1,'a',1790000000,NULL,'{"name":"a","created":1790000000.0,"ready":1790000005.0,"allocatable":{"cpu":8.0},"autoscaler":"karpenter","pool":"ci","pool_label":"karpenter.sh/nodepool","instance_type":"c6i.2xlarge","capacity_type":"spot","price":0.17}',0);
CREATE TABLE orders (
    node TEXT NOT NULL, time REAL NOT NULL, PRIMARY KEY (node, time)) WITHOUT ROWID;
INSERT INTO "orders" VALUES('a',1789999960.0);
CREATE TABLE pods (
    id INTEGER PRIMARY KEY, namespace TEXT NOT NULL, created INTEGER NOT NULL, name TEXT NOT NULL,
    node TEXT NOT NULL, deleted REAL, life TEXT NOT NULL, spec INTEGER, end_is_guessed INTEGER NOT NULL DEFAULT 0);
INSERT INTO "pods" VALUES(1,'ci',1790000010,'seeded','a',1790000100.0,'{"namespace":"ci","name":"seeded","uid":"uid-seeded","created":1790000010.0,"scheduled":1790000011.0,"ready":1790000012.0,"deleted":1790000100.0,"size":{"cpu":1.0},"owner_kind":"Job","owner_name":"build","node":"a","labels":{"app":"job"}}',1,1);
INSERT INTO "pods" VALUES(2,'ci',1790000210,'evicted','a',1790000255.0,'{"namespace":"ci","name":"evicted","uid":"uid-evicted","created":1790000210.0,"unschedulable":1790000210.0,"scheduled":1790000220.0,"ready":1790000222.0,"deleted":1790000255.0,"size":{"cpu":1.0},"owner_kind":"Job","owner_name":"build","node":"a","labels":{"app":"job"},"evicted":1790000250.0}',1,0);
INSERT INTO "pods" VALUES(3,'ci',1790000260,'rejected','a',NULL,'{"namespace":"ci","name":"rejected","uid":"uid-rejected","created":1790000260.0,"scheduled":1790000260.0,"finished":1790000261.0,"size":{"cpu":1.0},"owner_kind":"Job","owner_name":"build","node":"a","labels":{"app":"job"},"rejection":"OutOfcpu"}',1,0);
INSERT INTO "pods" VALUES(4,'ci',1790000270,'live','',NULL,'{"namespace":"ci","name":"live","uid":"uid-live","created":1790000270.0,"labels":{"app":"job"}}',NULL,0);
CREATE TABLE pools (name TEXT PRIMARY KEY, seen REAL NOT NULL, settings TEXT NOT NULL);
INSERT INTO "pools" VALUES('ci',1790000200.0,'{"name":"ci","consolidate_after_seconds":null,"only_when_empty":true,"limits":{"cpu":64.0},"instance_types":["c6i.2xlarge"]}');
CREATE TABLE seeds (
    since REAL NOT NULL, until REAL NOT NULL, added REAL NOT NULL, scrape_seconds REAL NOT NULL,
    caveats TEXT NOT NULL);
INSERT INTO "seeds" VALUES(1790000000.0,1790000100.0,1790000200.0,30.0,X'5B5B2253484F52545F504F44535F4D4953534544222C22736F6D652063616D6520616E642077656E7420756E7365656E222C747275655D5D');
CREATE TABLE selections (
    id INTEGER PRIMARY KEY AUTOINCREMENT, namespace TEXT NOT NULL, selection TEXT NOT NULL UNIQUE,
    indexed_since INTEGER NOT NULL);
INSERT INTO "selections" VALUES(1,'ci','{"namespace":"ci","requirements":[{"key":"app","operator":"In","values":["job"]}],"buffer_owners":[["Deployment","balloons"]]}',0);
CREATE TABLE sizes (
    buffers TEXT NOT NULL, since REAL NOT NULL, active INTEGER NOT NULL, standby INTEGER NOT NULL, pod TEXT NOT NULL DEFAULT '{}',
    PRIMARY KEY (buffers, since)) WITHOUT ROWID;
INSERT INTO "sizes" VALUES('ci apps/Deployment/balloons',1790000200.0,3,0,'{"cpu":2.0}');
CREATE TABLE spans (
    namespace TEXT NOT NULL, since REAL NOT NULL, until REAL NOT NULL, label_keys TEXT NOT NULL,
    UNIQUE (namespace, since, until, label_keys));
INSERT INTO "spans" VALUES('ci',1790000000.0,1790000100.0,'["app"]');
CREATE TABLE specs (id INTEGER PRIMARY KEY, spec TEXT NOT NULL UNIQUE);
INSERT INTO "specs" VALUES(1,'{"priority":100,"images":["example.com/build:1"],"node_selector":[["team","ci"]],"tolerations":[{"key":"ci","operator":"Equal","value":"yes","effect":"NoSchedule"}],"rules":["zone spread"],"protections":["do-not-disrupt"]}');
CREATE INDEX pods_by_creation ON pods (namespace, created, name);
CREATE INDEX pods_by_node ON pods (node, namespace, name);
CREATE INDEX pods_by_deletion ON pods (deleted);
CREATE INDEX nodes_by_deletion ON nodes (deleted);
CREATE INDEX arrivals_by_pod ON arrivals (pod);
CREATE INDEX pods_by_spec ON pods (spec) WHERE spec IS NOT NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('selections',1);
COMMIT;
