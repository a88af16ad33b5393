BEGIN TRANSACTION;
CREATE TABLE batches (
        number INTEGER PRIMARY KEY AUTOINCREMENT, size INTEGER, worst_case_usd REAL, file_id TEXT, batch_id TEXT
    );
INSERT INTO "batches" VALUES(1,4620,8.17500000000000084238e-04,'file-1','batch_1');
CREATE TABLE lines (
        id TEXT PRIMARY KEY, batch INTEGER, failures INTEGER NOT NULL DEFAULT 0, status INTEGER, body BLOB
    );
INSERT INTO "lines" VALUES('95dd31e6b15af3ebe3e92ca8dbcd60de',1,0,NULL,NULL);
INSERT INTO "lines" VALUES('2653383e49dfa3668ed32d81bd65eae8',1,0,NULL,NULL);
INSERT INTO "lines" VALUES('02b982d71185db4f685cc2963960c145',1,0,NULL,NULL);
CREATE INDEX waiting ON lines (batch) WHERE batch IS NOT NULL
    ;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('batches',1);
COMMIT;
PRAGMA user_version = 1;
