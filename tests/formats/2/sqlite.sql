PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE notifications (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	user_id VARCHAR(255) NOT NULL, 
	type VARCHAR(64) NOT NULL, 
	title VARCHAR(500) NOT NULL, 
	body VARCHAR(10000), 
	url VARCHAR(2048), 
	data VARCHAR(16384) NOT NULL, 
	"key" VARCHAR(255), 
	created_at DATETIME NOT NULL, 
	read_at DATETIME, 
	subject VARCHAR(255), 
	group_id VARCHAR(32), 
	count INTEGER, 
	actor_count INTEGER, 
	actors TEXT, 
	acted VARCHAR(64), 
	actor_id VARCHAR(255), 
	unrendered TEXT, 
	last_key VARCHAR(255)
);
INSERT INTO notifications VALUES(1,'1','info','Plain',NULL,NULL,'{}',NULL,'2026-12-30 05:25:03.601000',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO notifications VALUES(2,'1','order','Your order shipped',replace('It arrives\non Friday.','\n',char(10)),'/orders/7?a=1&b=2','{"order":7,"lines":[1.5,null,true,{"é":"😀"}]}','order:7','2026-12-30 05:25:03.606000','2026-12-30 05:25:03.609000',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO notifications VALUES(5,'1','like','Cy likes it',NULL,NULL,'{}',NULL,'2026-12-30 05:25:03.618000',NULL,'topic:7/post:é','01a2c568b5fcae5fcbaf2a4d16fb24f6',3,3,'[{"id":"Cy","name":"Cy","avatar":"/a.png"},{"id":"B\u00f6 \ud83d\ude00","name":"B\u00f6 \ud83d\ude00","avatar":"/a.png"},{"id":"Ann","name":"Ann","avatar":"/a.png"}]',NULL,NULL,NULL,'like:Cy');
INSERT INTO notifications VALUES(6,'1','invite','Join us',NULL,NULL,'{}',NULL,'2026-12-30 05:25:03.621000','2026-12-30 05:25:03.628000',NULL,NULL,NULL,NULL,NULL,'accept',NULL,NULL,NULL);
INSERT INTO notifications VALUES(7,'2','alert','Sent',NULL,NULL,'{}',NULL,'2026-12-30 05:25:03.632000',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO notifications VALUES(8,'1','alert','Waits for its channel',NULL,NULL,'{}',NULL,'2026-12-30 05:25:03.643000',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO notifications VALUES(9,'ann','info','For ''ann''',NULL,NULL,'{}','same','2026-12-30 05:25:03.646000',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO notifications VALUES(10,'Ann','info','For ''Ann''',NULL,NULL,'{}','same','2026-12-30 05:25:03.649000',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO notifications VALUES(11,'ann ','info','For ''ann ''',NULL,NULL,'{}','same','2026-12-30 05:25:03.651000',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO notifications VALUES(12,'änn😀','info','For ''änn😀''',NULL,NULL,'{}','same','2026-12-30 05:25:03.654000',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE notifications_doorbell (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	payload VARCHAR(8000) NOT NULL, 
	created_at DATETIME NOT NULL
);
INSERT INTO notifications_doorbell VALUES(1,'[0,"new","1"]','2026-12-30 05:25:03.601000');
INSERT INTO notifications_doorbell VALUES(2,'[0,"new","1"]','2026-12-30 05:25:03.606000');
INSERT INTO notifications_doorbell VALUES(3,'[0,"inbox","1"]','2026-12-30 05:25:03.609000');
INSERT INTO notifications_doorbell VALUES(4,'[0,"new","1"]','2026-12-30 05:25:03.612000');
INSERT INTO notifications_doorbell VALUES(5,'[0,"new","1"]','2026-12-30 05:25:03.616000');
INSERT INTO notifications_doorbell VALUES(6,'[1,"inbox","1"]','2026-12-30 05:25:03.616000');
INSERT INTO notifications_doorbell VALUES(7,'[0,"new","1"]','2026-12-30 05:25:03.619000');
INSERT INTO notifications_doorbell VALUES(8,'[1,"inbox","1"]','2026-12-30 05:25:03.619000');
INSERT INTO notifications_doorbell VALUES(9,'[0,"new","1"]','2026-12-30 05:25:03.621000');
INSERT INTO notifications_doorbell VALUES(10,'[0,"inbox","1"]','2026-12-30 05:25:03.628000');
INSERT INTO notifications_doorbell VALUES(11,'[0,"new","2"]','2026-12-30 05:25:03.632000');
INSERT INTO notifications_doorbell VALUES(12,'[0,"new","1"]','2026-12-30 05:25:03.644000');
INSERT INTO notifications_doorbell VALUES(13,'[0,"new","ann"]','2026-12-30 05:25:03.646000');
INSERT INTO notifications_doorbell VALUES(14,'[0,"new","Ann"]','2026-12-30 05:25:03.649000');
INSERT INTO notifications_doorbell VALUES(15,'[0,"new","ann "]','2026-12-30 05:25:03.652000');
INSERT INTO notifications_doorbell VALUES(16,'[0,"new","änn😀"]','2026-12-30 05:25:03.654000');
INSERT INTO notifications_doorbell VALUES(17,'[0,"inbox","1"]','2026-12-30 05:25:03.659000');
INSERT INTO notifications_doorbell VALUES(18,'[0,"inbox","2"]','2026-12-30 05:25:03.660000');
INSERT INTO notifications_doorbell VALUES(19,'[0,"inbox","1"]','2026-12-30 05:25:03.663000');
INSERT INTO notifications_doorbell VALUES(20,'[0,"inbox","1"]','2026-12-30 05:25:03.665000');
INSERT INTO notifications_doorbell VALUES(21,'[0,"new","1"]','2026-12-30 05:25:03.676000');
INSERT INTO notifications_doorbell VALUES(22,'[0,"inbox","1"]','2026-12-30 05:25:03.678000');
CREATE TABLE sse_notifications_calls (
	group_id VARCHAR(32) NOT NULL, 
	follows BIGINT NOT NULL, 
	user_id VARCHAR(255) NOT NULL, 
	"key" VARCHAR(255), 
	type VARCHAR(64) NOT NULL, 
	title VARCHAR(500) NOT NULL, 
	body TEXT, 
	url TEXT, 
	data TEXT NOT NULL, 
	subject VARCHAR(255), 
	actors TEXT, 
	actor_id VARCHAR(255), 
	unrendered TEXT, 
	PRIMARY KEY (group_id, follows)
);
INSERT INTO sse_notifications_calls VALUES('01a2c568b5fcae5fcbaf2a4d16fb24f6',0,'1','like:Ann','like','Ann likes it',NULL,NULL,'{}','topic:7/post:é','[{"id":"Ann","name":"Ann","avatar":"/a.png"}]','Ann',NULL);
INSERT INTO sse_notifications_calls VALUES('01a2c568b5fcae5fcbaf2a4d16fb24f6',3,'1','like:Bö 😀','like','Bö 😀 likes it',NULL,NULL,'{}','topic:7/post:é','[{"id":"B\u00f6 \ud83d\ude00","name":"B\u00f6 \ud83d\ude00","avatar":"/a.png"}]','Bö 😀',NULL);
INSERT INTO sse_notifications_calls VALUES('01a2c568b5fcae5fcbaf2a4d16fb24f6',4,'1','like:Cy','like','Cy likes it',NULL,NULL,'{}','topic:7/post:é','[{"id":"Cy","name":"Cy","avatar":"/a.png"}]','Cy',NULL);
CREATE TABLE sse_notifications_schedule (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	deliver_at DATETIME NOT NULL, 
	batch VARCHAR(32) NOT NULL, 
	user_id VARCHAR(255) NOT NULL, 
	"key" VARCHAR(255), 
	type VARCHAR(64) NOT NULL, 
	title VARCHAR(500) NOT NULL, 
	body TEXT, 
	url TEXT, 
	data TEXT NOT NULL, 
	subject VARCHAR(255), 
	actors TEXT, 
	actor_id VARCHAR(255), 
	unrendered TEXT
);
INSERT INTO sse_notifications_schedule VALUES(1,'2999-01-01 00:00:00.000000','84bbd73de0969b82f03fcefb1dfacb84','1','reminder','info','Reminder',NULL,NULL,'{}',NULL,NULL,NULL,NULL);
CREATE TABLE sse_notifications_preferences (
	user_id VARCHAR(255) NOT NULL, 
	type VARCHAR(64) NOT NULL, 
	channel VARCHAR(64) NOT NULL, 
	enabled BOOLEAN NOT NULL, 
	PRIMARY KEY (user_id, type, channel)
);
INSERT INTO sse_notifications_preferences VALUES('1','news','inbox',0);
INSERT INTO sse_notifications_preferences VALUES('2','','chat',0);
CREATE TABLE sse_notifications_mutes (
	user_id VARCHAR(255) NOT NULL, 
	subject VARCHAR(255) NOT NULL, 
	label VARCHAR(500), 
	created_at DATETIME NOT NULL, 
	actor_a VARCHAR(255), 
	actor_b VARCHAR(255), 
	actor_c VARCHAR(255), 
	PRIMARY KEY (user_id, subject)
);
INSERT INTO sse_notifications_mutes VALUES('1','topic:7','Cy likes it','2026-12-30 05:25:03.663000','Cy',NULL,NULL);
INSERT INTO sse_notifications_mutes VALUES('1','topic:8',NULL,'2026-12-30 05:25:03.665000',NULL,NULL,NULL);
CREATE TABLE sse_notifications_outbox (
	user_id VARCHAR(255) NOT NULL, 
	channel VARCHAR(64) NOT NULL, 
	item_id BIGINT NOT NULL, 
	group_id VARCHAR(32), 
	follows BIGINT, 
	type VARCHAR(64) NOT NULL, 
	subject VARCHAR(255), 
	required BOOLEAN NOT NULL, 
	queued_at DATETIME NOT NULL, 
	waits_from DATETIME NOT NULL, 
	failures INTEGER NOT NULL, 
	first_failed_at DATETIME, 
	PRIMARY KEY (user_id, channel, item_id)
);
INSERT INTO sse_notifications_outbox VALUES('1','chat',8,NULL,NULL,'alert',NULL,0,'2026-12-30 05:25:03.643000','2026-12-30 05:25:03.643000',0,NULL);
CREATE TABLE sse_notifications_leases (
	user_id VARCHAR(255) NOT NULL, 
	channel VARCHAR(64) NOT NULL, 
	busy_until DATETIME NOT NULL, 
	holder VARCHAR(32), 
	failure TEXT, 
	PRIMARY KEY (user_id, channel)
);
INSERT INTO sse_notifications_leases VALUES('2','chat','2026-12-30 06:25:04.635000',NULL,NULL);
CREATE TABLE sse_notifications_devices (
	id VARCHAR(64) NOT NULL, 
	user_id VARCHAR(255) NOT NULL, 
	endpoint TEXT, 
	p256dh VARCHAR(87) NOT NULL, 
	auth VARCHAR(22) NOT NULL, 
	used_at DATETIME NOT NULL, 
	took BIGINT, 
	PRIMARY KEY (id)
);
INSERT INTO sse_notifications_devices VALUES('7301a61dad2a091d743563df60e685aab5229952497aa487644da64b741f8fba','1','https://push.example/push/4c2vmgg9xIOSF3WuiwEN7LO6LzJTw-ATOXev5OJ7eH0','BJTE2fGl4jiOWuKvOGxee7C9JOg8MdlP3U36RSUJnO-AsHMCms9T8m4odruLj53iB6D1mU0GBJH4NEcolrGVTRM','TT9MuG-l-0fwhdSC6ljp2w','2026-12-30 05:25:03.672000',NULL);
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('notifications',13);
INSERT INTO sqlite_sequence VALUES('notifications_doorbell',22);
INSERT INTO sqlite_sequence VALUES('sse_notifications_schedule',1);
CREATE INDEX idx_notifications_actor ON notifications (actor_id) WHERE "actor_id" IS NOT NULL;
CREATE INDEX idx_notifications_all_keys ON notifications ("key") WHERE length("key") > 0;
CREATE INDEX idx_notifications_all_subjects ON notifications (subject) WHERE length(subject) > 0;
CREATE INDEX idx_notifications_group ON notifications (group_id) WHERE "group_id" IS NOT NULL;
CREATE UNIQUE INDEX idx_notifications_key ON notifications (user_id, "key") WHERE "key" IS NOT NULL;
CREATE INDEX idx_notifications_read_at ON notifications (user_id, read_at, id, type) WHERE 1 = 0;
CREATE INDEX idx_notifications_subject ON notifications (user_id, subject, read_at, type) WHERE subject IS NOT NULL OR "count" IS NOT NULL;
CREATE INDEX idx_notifications_type ON notifications (user_id, type, id);
CREATE INDEX idx_notifications_unread ON notifications (user_id, id) WHERE read_at IS NULL;
CREATE INDEX idx_notifications_unread_type ON notifications (user_id, type, id) WHERE read_at IS NULL;
CREATE INDEX idx_notifications_user_id_id ON notifications (user_id, id);
CREATE INDEX idx_notifications_calls_key ON sse_notifications_calls ("key", user_id) WHERE "key" IS NOT NULL;
CREATE INDEX idx_notifications_calls_actor ON sse_notifications_calls (actor_id, group_id, follows) WHERE "actor_id" IS NOT NULL;
CREATE INDEX idx_notifications_schedule_key ON sse_notifications_schedule ("key", user_id) WHERE "key" IS NOT NULL;
CREATE INDEX idx_notifications_schedule_actor ON sse_notifications_schedule (actor_id) WHERE "actor_id" IS NOT NULL;
CREATE INDEX idx_notifications_schedule_due ON sse_notifications_schedule (deliver_at, id);
CREATE INDEX idx_notifications_schedule_user ON sse_notifications_schedule (user_id);
CREATE INDEX idx_notifications_schedule_subject ON sse_notifications_schedule (subject) WHERE "subject" IS NOT NULL;
CREATE INDEX idx_notifications_mutes_actor_b ON sse_notifications_mutes (actor_b) WHERE "actor_b" IS NOT NULL;
CREATE INDEX idx_notifications_mutes_actor_a ON sse_notifications_mutes (actor_a) WHERE "actor_a" IS NOT NULL;
CREATE INDEX idx_notifications_mutes_actor_c ON sse_notifications_mutes (actor_c) WHERE "actor_c" IS NOT NULL;
CREATE INDEX idx_notifications_outbox_due ON sse_notifications_outbox (channel, waits_from);
CREATE INDEX idx_notifications_devices_user ON sse_notifications_devices (user_id);
COMMIT;
