BEGIN TRANSACTION;
CREATE TABLE streamproc_chunks (
	document_id TEXT NOT NULL, 
	id TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	source_start INTEGER NOT NULL, 
	text TEXT NOT NULL, 
	source_text TEXT NOT NULL, 
	pages JSON NOT NULL, 
	headings JSON NOT NULL, 
	original TEXT, 
	flag TEXT, 
	note TEXT, 
	PRIMARY KEY (document_id, id), 
	FOREIGN KEY(document_id) REFERENCES streamproc_documents (id) ON DELETE CASCADE
);
INSERT INTO "streamproc_chunks" VALUES('dc5949f00fc7dc34','dc5949f00fc7dc34-51f12656bc',0,0,'# Scan

Read from the image.','# Scan

Read from the image.','[1]','["Scan"]',NULL,NULL,NULL);
INSERT INTO "streamproc_chunks" VALUES('d4697053bb9adf20','d4697053bb9adf20-eba3c8e119',0,0,'# Pumps

Pump 1 delivers 7 litres an hour at full load.','# Pumps

Pump 1 delivers 7 litres an hour at full load.','[1]','["Pumps"]',NULL,NULL,NULL);
INSERT INTO "streamproc_chunks" VALUES('d4697053bb9adf20','d4697053bb9adf20-1b1e3dde01',1,56,'Edited: größer','Pump 2 delivers 14 litres an hour at full load. Pump 3 delivers 21 litres an hour at full load.','[1]','["Pumps"]','Pump 2 delivers 14 litres an hour at full load. Pump 3 delivers 21 litres an hour at full load.',NULL,NULL);
CREATE TABLE streamproc_documents (
	id TEXT NOT NULL, 
	pipeline TEXT NOT NULL, 
	dataset TEXT NOT NULL, 
	name TEXT NOT NULL, 
	stage TEXT NOT NULL, 
	file_id TEXT NOT NULL, 
	settings JSON NOT NULL, 
	error TEXT, 
	claim TEXT, 
	progress JSON, 
	summary JSON, 
	added_at DATETIME NOT NULL, 
	reviewed_at DATETIME, 
	PRIMARY KEY (id), 
	FOREIGN KEY(file_id) REFERENCES streamproc_files (id) ON DELETE CASCADE
);
INSERT INTO "streamproc_documents" VALUES('dc5949f00fc7dc34','console','default','vision.pdf','finished','bc51cb81935700e04bcb5db72a1c61d39b2415d4b204deee5490b5f42989de35-872','{"extractor": "vision", "reread": false, "extractor_was_chosen": true, "keep_headers_footers": true, "max_chunk_chars": 100, "language": "auto", "transform": true}',NULL,NULL,NULL,'{"pages": 1, "pages_without_text": [], "faults": [], "doubts": []}','2027-01-02 15:54:22.560991',NULL);
INSERT INTO "streamproc_documents" VALUES('d4697053bb9adf20','console','default','text.pdf','finished','472632611e6d5661c8c9768b82a2f6e7c0eb091b9a992d5093fe27f1a7a00646-1185','{"extractor": "text", "reread": false, "extractor_was_chosen": true, "keep_headers_footers": true, "max_chunk_chars": 100, "language": "auto", "transform": true}',NULL,NULL,NULL,'{"pages": 1, "pages_without_text": [], "faults": [], "doubts": []}','2027-01-02 15:54:27.556979','2027-01-02 15:54:38.227299');
CREATE TABLE streamproc_extractions (
	id TEXT NOT NULL, 
	file_id TEXT NOT NULL, 
	pages JSON, 
	page_errors JSON, 
	receipt TEXT, doubts JSON, 
	PRIMARY KEY (id), 
	FOREIGN KEY(file_id) REFERENCES streamproc_files (id) ON DELETE CASCADE
);
INSERT INTO "streamproc_extractions" VALUES('fd6163d490e75ae86f5b242c557a7c2eb7a80d5f283c2333cf5042a32a309227','bc51cb81935700e04bcb5db72a1c61d39b2415d4b204deee5490b5f42989de35-872','["# Scan\n\nRead from the image."]','{}',NULL,'{}');
INSERT INTO "streamproc_extractions" VALUES('175563499489eea687e8a0ffa81e4c8078b44faf95bbd0665159854639b5a071','472632611e6d5661c8c9768b82a2f6e7c0eb091b9a992d5093fe27f1a7a00646-1185','["# Pumps\n\nPump 1 delivers 7 litres an hour at full load. Pump 2 delivers 14 litres an hour at full load. Pump 3 delivers 21 litres an hour at full load."]','{}',NULL,'{}');
CREATE TABLE streamproc_file_blocks (
	file_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	content BLOB NOT NULL, 
	PRIMARY KEY (file_id, number), 
	FOREIGN KEY(file_id) REFERENCES streamproc_files (id) ON DELETE CASCADE
);
INSERT INTO "streamproc_file_blocks" VALUES('bc51cb81935700e04bcb5db72a1c61d39b2415d4b204deee5490b5f42989de35-872',0,X'255044462D312E330A25E9EBF1BF0A312030206F626A0A3C3C0A2F436F756E7420310A2F4B696473205B33203020525D0A2F4D65646961426F78205B302030203539352E3238203834312E38395D0A2F54797065202F50616765730A3E3E0A656E646F626A0A322030206F626A0A3C3C0A2F4F70656E416374696F6E205B3320302052202F46697448206E756C6C5D0A2F506167654C61796F7574202F4F6E65436F6C756D6E0A2F50616765732031203020520A2F54797065202F436174616C6F670A3E3E0A656E646F626A0A332030206F626A0A3C3C0A2F436F6E74656E74732034203020520A2F506172656E742031203020520A2F5265736F75726365732035203020520A2F54797065202F506167650A3E3E0A656E646F626A0A342030206F626A0A3C3C0A2F46696C746572202F466C6174654465636F64650A2F4C656E677468203130330A3E3E0A73747265616D0A789C558EB10D03310C037B4DA1090851916CCFF06B1848973AEB27784BC59757DC91AE971872EA57DC081F3A7D214D3FDA1C010EE54C78E8CC8195CA7881D9B485246C34AF84458B05A7BAA5907E674A33BB272A7AE81FADC9C37DE798CFB35BDFF20341D3266B0A656E6473747265616D0A656E646F626A0A352030206F626A0A3C3C0A2F50726F63536574205B2F504446202F54657874202F496D61676542202F496D61676543202F496D616765495D0A3E3E0A656E646F626A0A362030206F626A0A3C3C0A2F4372656174696F6E446174652028443A32303237303130323135353432325A290A3E3E0A656E646F626A0A787265660A3020370A303030303030303030302036353533352066200A30303030303030303135203030303030206E200A30303030303030313032203030303030206E200A30303030303030323035203030303030206E200A30303030303030323835203030303030206E200A30303030303030343630203030303030206E200A30303030303030353237203030303030206E200A747261696C65720A3C3C0A2F53697A6520370A2F526F6F742032203020520A2F496E666F2036203020520A2F4944205B3C30343541453531393034463439333439324344304330353045423037323734333E3C30343541453531393034463439333439324344304330353045423037323734333E5D0A3E3E0A7374617274787265660A3538320A2525454F460A');
INSERT INTO "streamproc_file_blocks" VALUES('472632611e6d5661c8c9768b82a2f6e7c0eb091b9a992d5093fe27f1a7a00646-1185',0,X'255044462D312E330A25E9EBF1BF0A312030206F626A0A3C3C0A2F436F756E7420310A2F4B696473205B33203020525D0A2F4D65646961426F78205B302030203539352E3238203834312E38395D0A2F54797065202F50616765730A3E3E0A656E646F626A0A322030206F626A0A3C3C0A2F4F70656E416374696F6E205B3320302052202F46697448206E756C6C5D0A2F506167654C61796F7574202F4F6E65436F6C756D6E0A2F50616765732031203020520A2F54797065202F436174616C6F670A3E3E0A656E646F626A0A332030206F626A0A3C3C0A2F436F6E74656E74732034203020520A2F506172656E742031203020520A2F5265736F75726365732037203020520A2F54797065202F506167650A3E3E0A656E646F626A0A342030206F626A0A3C3C0A2F46696C746572202F466C6174654465636F64650A2F4C656E677468203134370A3E3E0A73747265616D0A789C8D8EB10E8230144577BEE28EBA3CFA5AB0B89AC8E0E4D01F685288980AA6A5FAFB4682E2608CEBCD393747E290092A35EED9CE20AF19529010302DF6E6392926AEA0B78A948671581DD3E51AD730E719C86B09E66F4EA9A9126F070CD7F8EED684080DDF8DA189B03D4E430AB023DAE43DFC601D61C2E58273F107AF165EF247DF1C5328DAA829E6D7D5CB7B003EBE4E8B0A656E6473747265616D0A656E646F626A0A352030206F626A0A3C3C0A2F42617365466F6E74202F48656C7665746963612D426F6C640A2F456E636F64696E67202F57696E416E7369456E636F64696E670A2F53756274797065202F54797065310A2F54797065202F466F6E740A3E3E0A656E646F626A0A362030206F626A0A3C3C0A2F42617365466F6E74202F48656C7665746963610A2F456E636F64696E67202F57696E416E7369456E636F64696E670A2F53756274797065202F54797065310A2F54797065202F466F6E740A3E3E0A656E646F626A0A372030206F626A0A3C3C0A2F466F6E74203C3C2F46312035203020520A2F46322036203020523E3E0A2F50726F63536574205B2F504446202F54657874202F496D61676542202F496D61676543202F496D616765495D0A3E3E0A656E646F626A0A382030206F626A0A3C3C0A2F4372656174696F6E446174652028443A32303237303130323135353432325A290A3E3E0A656E646F626A0A787265660A3020390A303030303030303030302036353533352066200A30303030303030303135203030303030206E200A30303030303030313032203030303030206E200A30303030303030323035203030303030206E200A30303030303030323835203030303030206E200A30303030303030353034203030303030206E200A30303030303030363036203030303030206E200A30303030303030373033203030303030206E200A30303030303030383030203030303030206E200A747261696C65720A3C3C0A2F53697A6520390A2F526F6F742032203020520A2F496E666F2038203020520A2F4944205B3C37414237304632393545424630333530443639444235424332303533393936363E3C37414237304632393545424630333530443639444235424332303533393936363E5D0A3E3E0A7374617274787265660A3835350A2525454F460A');
CREATE TABLE streamproc_file_runs (
	id TEXT NOT NULL, 
	pipeline TEXT NOT NULL, 
	started_at DATETIME NOT NULL, 
	summary JSON NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "streamproc_file_runs" VALUES('18f6fed205851bb9b8752fc9','console','2027-01-02 15:54:39.171254','{"id": "18f6fed205851bb9b8752fc9", "started_at": "2027-01-02T15:54:39.171254Z", "sample": "18f6fed1cf8ccb02956050b2", "file": "cities.csv", "rows": 3, "rows_done": 3, "model": "gpt-4.1-mini", "fingerprint": "43094853a7c7d2a0", "state": "complete", "error": null, "report": {"records": 2, "dqi": 100.0, "attributes": {"ref": {"fill_rate": 1.0, "conformity_rate": 1.0, "dqi": 1.0, "weight": 2, "grounded_ratio": 1.0}}, "grounded_ratio": 1.0, "dqi_by": {}, "failed": 1, "failures": {"invalid_row": 1}, "rejected_values": {}, "cached": 0, "tokens": {"input": 541, "output": 8}, "cost_usd": 0.000557, "saved_usd": {"cache": 0.0, "reuse": 0.0, "batch": 0.0, "student": 0.0}, "without_cache": {"tokens": {"input": 541, "output": 8}, "cost_usd": 0.000557}, "student": null, "complete": true}}');
CREATE TABLE streamproc_files (
	id TEXT NOT NULL, 
	size INTEGER NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "streamproc_files" VALUES('bc51cb81935700e04bcb5db72a1c61d39b2415d4b204deee5490b5f42989de35-872',872);
INSERT INTO "streamproc_files" VALUES('472632611e6d5661c8c9768b82a2f6e7c0eb091b9a992d5093fe27f1a7a00646-1185',1185);
CREATE TABLE streamproc_replies (
	"key" BLOB NOT NULL, 
	entry BLOB NOT NULL, 
	expires_at BIGINT NOT NULL, 
	PRIMARY KEY ("key")
);
CREATE TABLE streamproc_review_counts (
	pipeline TEXT NOT NULL, 
	audit BIGINT NOT NULL, 
	doubtful BIGINT NOT NULL, 
	not_kept BIGINT NOT NULL, 
	PRIMARY KEY (pipeline)
);
CREATE TABLE streamproc_review_records (
	id TEXT NOT NULL, 
	pipeline TEXT NOT NULL, 
	content BLOB NOT NULL, 
	place BLOB, 
	rank BIGINT, 
	item TEXT, 
	origin TEXT, 
	message_key TEXT, 
	unpublished TEXT, 
	claimed_by TEXT, 
	delivered_at DATETIME, 
	claimed_until DATETIME, 
	PRIMARY KEY (id)
);
CREATE TABLE streamproc_review_verdicts (
	pipeline TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	item TEXT NOT NULL, 
	record TEXT NOT NULL, 
	reviewer TEXT NOT NULL, 
	week TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	model TEXT NOT NULL, 
	outcome TEXT NOT NULL, 
	is_audit BOOLEAN NOT NULL, 
	is_correction BOOLEAN NOT NULL, 
	made_at DATETIME NOT NULL, 
	delivered_at DATETIME NOT NULL, 
	content BLOB NOT NULL, 
	undone_by TEXT, 
	undone_at DATETIME, 
	PRIMARY KEY (pipeline, number)
);
CREATE TABLE streamproc_sync_outbox (
	pipeline TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	message JSON NOT NULL, 
	PRIMARY KEY (pipeline, number)
);
INSERT INTO "streamproc_sync_outbox" VALUES('console',1,'{"id": "f18d3d869ffb1e477a7be3938cd56649", "change": "deactivated", "at": "2027-01-02T15:53:32.526296Z", "slug": "jobs/c", "url": "http://127.0.0.1:35007/jobs/c", "status": "inactive", "first_seen_at": "2027-01-02T15:53:08.898108Z", "last_seen_at": "2027-01-02T15:53:08.898108Z", "data": {"ref": "REF-c"}}');
CREATE TABLE streamproc_sync_rows (
	pipeline TEXT NOT NULL, 
	slug TEXT NOT NULL, 
	url TEXT NOT NULL, 
	status TEXT NOT NULL, 
	search_text TEXT NOT NULL, 
	first_seen_at DATETIME NOT NULL, 
	last_seen_at DATETIME NOT NULL, 
	data JSON NOT NULL, 
	meta JSON NOT NULL, 
	marks JSON NOT NULL, 
	recipe TEXT NOT NULL, 
	content_digest TEXT NOT NULL, 
	etag TEXT, 
	last_modified TEXT, 
	error TEXT, 
	PRIMARY KEY (pipeline, slug)
);
INSERT INTO "streamproc_sync_rows" VALUES('console','jobs/c','http://127.0.0.1:35007/jobs/c','inactive','jobs/c
ref-c','2027-01-02 15:53:08.898108','2027-01-02 15:53:08.898108','{"ref": "REF-c"}','{"id": "954b3d250fb06e91a29fece9408f7d82", "model": "simulated", "fingerprint": "43094853a7c7d2a0", "cached": false, "tokens": {"input": 270, "output": 4}, "cost_usd": 0.000278, "faults": {}, "evidence": {"ref": {"kind": "quoted", "field": "text", "start": 0, "end": 5}}}','[["ref", "filled"], ["ref", "grounded"]]','ded03cc9f01d10d8f9ce6bcd0afcca62f8106a75c86a2db6571e016199cfecb5','2:1906514e621675fa40c35ce1dc1e37ddf3fa606f3c11a6d866fc691bf1231390',NULL,NULL,NULL);
INSERT INTO "streamproc_sync_rows" VALUES('console','jobs/b','http://127.0.0.1:35007/jobs/b','active','jobs/b
ref-b','2027-01-02 15:53:08.898108','2027-01-02 15:53:32.526296','{"ref": "REF-b"}','{"id": "5dd400ec77c890fbe2db3f4a0948e1fd", "model": "simulated", "fingerprint": "43094853a7c7d2a0", "cached": false, "tokens": {"input": 275, "output": 4}, "cost_usd": 0.000283, "faults": {}, "evidence": {"ref": {"kind": "quoted", "field": "text", "start": 0, "end": 5}}}','[["ref", "filled"], ["ref", "grounded"]]','ded03cc9f01d10d8f9ce6bcd0afcca62f8106a75c86a2db6571e016199cfecb5','2:46108f0c00362e9068bdfef78d59d09bbcad45e74dcf4387b2818704c7803d8c',NULL,NULL,NULL);
INSERT INTO "streamproc_sync_rows" VALUES('console','jobs/a','http://127.0.0.1:35007/jobs/a','active','jobs/a
ref-a','2027-01-02 15:53:08.898108','2027-01-02 15:53:32.526296','{"ref": "REF-a"}','{"id": "60bef1fd933722d6acd7dc44af4f9eb4", "model": "simulated", "fingerprint": "43094853a7c7d2a0", "cached": false, "tokens": {"input": 270, "output": 4}, "cost_usd": 0.000278, "faults": {}, "evidence": {"ref": {"kind": "quoted", "field": "text", "start": 0, "end": 5}}}','[["ref", "filled"], ["ref", "grounded"]]','ded03cc9f01d10d8f9ce6bcd0afcca62f8106a75c86a2db6571e016199cfecb5','2:1972f2ea9b8da7ece82163578efe26684d8064b48fb53d79198ef152411d0947',NULL,NULL,NULL);
CREATE TABLE streamproc_sync_runs (
	pipeline TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	started_at DATETIME NOT NULL, 
	ended_at DATETIME, 
	state TEXT NOT NULL, 
	summary JSON NOT NULL, 
	PRIMARY KEY (pipeline, number)
);
INSERT INTO "streamproc_sync_runs" VALUES('console',1,'2027-01-02 15:53:08.898108','2027-01-02 15:53:10.515645','complete','{"listed": 3, "listing_pages": 1, "created": 3, "updated": 0, "unchanged": 0, "failed": 0, "reactivated": 0, "deactivated": 0, "held_back": 0, "active": 3, "dqi": 100.0, "grounded_ratio": 1.0, "cost_usd": 0.000839, "failures": [], "warnings": [], "error": null}');
INSERT INTO "streamproc_sync_runs" VALUES('console',2,'2027-01-02 15:53:32.526296','2027-01-02 15:53:32.743057','complete','{"listed": 2, "listing_pages": 1, "created": 0, "updated": 0, "unchanged": 2, "failed": 0, "reactivated": 0, "deactivated": 1, "held_back": 0, "active": 2, "dqi": 100.0, "grounded_ratio": 1.0, "cost_usd": 0.0, "failures": [], "warnings": [], "error": null}');
CREATE TABLE streamproc_tokens (
	id TEXT NOT NULL, 
	pipeline TEXT NOT NULL, 
	name TEXT NOT NULL, 
	scope TEXT NOT NULL, 
	sha256 TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	expires_at DATETIME, 
	revoked_at DATETIME, 
	PRIMARY KEY (id)
);
INSERT INTO "streamproc_tokens" VALUES('5540b5e1c7','console','','project','75108310b86351d4d8781c463fabb8941f1cd295905896e7d709230171684c77','2027-01-02 15:53:39.948773',NULL,NULL);
INSERT INTO "streamproc_tokens" VALUES('db36864f70','console','','documents','2bbe93547b906f30a2b6caf8dc934e1250c3b39b6a52a2968efef57fa97c8f9c','2027-01-02 15:53:45.442793',NULL,NULL);
INSERT INTO "streamproc_tokens" VALUES('53734b156e','console','','project','b961de51990511fd950646ebfc762a8a8e19f323d4ded75e461dff6d95624d69','2027-01-02 15:53:50.836874',NULL,'2027-01-02 15:53:56.096938');
CREATE TABLE streamproc_transformations (
	extraction_id TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	answer TEXT NOT NULL, 
	PRIMARY KEY (extraction_id, "key"), 
	FOREIGN KEY(extraction_id) REFERENCES streamproc_extractions (id) ON DELETE CASCADE
);
INSERT INTO "streamproc_transformations" VALUES('fd6163d490e75ae86f5b242c557a7c2eb7a80d5f283c2333cf5042a32a309227','920a1e860b00ffc05aacea0f7a9c33658784d312c8344b32f150629d4e5608dd','# Scan

Read from the image.');
INSERT INTO "streamproc_transformations" VALUES('175563499489eea687e8a0ffa81e4c8078b44faf95bbd0665159854639b5a071','9aa6ed4c4b35cae2372151b4c8210f1bae98d999a9a43b5d951b575cad0f1efd','# Pumps

Pump 1 delivers 7 litres an hour at full load.');
INSERT INTO "streamproc_transformations" VALUES('175563499489eea687e8a0ffa81e4c8078b44faf95bbd0665159854639b5a071','8784fdfb1b1d63fae811d4b908f1f392e8375f1da9ab94410510df911ff78c4b','Pump 2 delivers 14 litres an hour at full load. Pump 3 delivers 21 litres an hour at full load.');
CREATE TABLE streamproc_users (
	pipeline TEXT NOT NULL, 
	name TEXT NOT NULL, 
	role TEXT NOT NULL, 
	sha256 TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	revoked_at DATETIME, 
	PRIMARY KEY (pipeline, name)
);
CREATE TABLE streamproc_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT streamproc_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "streamproc_version" VALUES('6');
CREATE INDEX ix_streamproc_extractions_file_id ON streamproc_extractions (file_id);
CREATE INDEX ix_streamproc_documents_queue ON streamproc_documents (pipeline, stage, added_at);
CREATE INDEX ix_streamproc_documents_file_id ON streamproc_documents (file_id);
CREATE INDEX ix_streamproc_tokens_sha256 ON streamproc_tokens (sha256);
CREATE INDEX ix_streamproc_review_queue ON streamproc_review_records (pipeline, rank, delivered_at);
CREATE INDEX ix_streamproc_review_item ON streamproc_review_records (item) WHERE item IS NOT NULL;
CREATE INDEX ix_streamproc_review_message_key ON streamproc_review_records (message_key) WHERE message_key IS NOT NULL;
CREATE INDEX ix_streamproc_review_unpublished ON streamproc_review_records (pipeline, origin, unpublished) WHERE unpublished IS NOT NULL;
CREATE INDEX ix_streamproc_review_claimed_by ON streamproc_review_records (claimed_by) WHERE claimed_by IS NOT NULL;
CREATE INDEX ix_streamproc_review_verdicts_item ON streamproc_review_verdicts (item);
CREATE INDEX ix_streamproc_review_verdicts_record ON streamproc_review_verdicts (record);
CREATE INDEX ix_streamproc_review_audits ON streamproc_review_verdicts (pipeline, is_audit, delivered_at);
CREATE INDEX ix_streamproc_users_sha256 ON streamproc_users (sha256);
CREATE INDEX ix_streamproc_replies_expires_at ON streamproc_replies (expires_at);
COMMIT;
PRAGMA user_version = 0;
