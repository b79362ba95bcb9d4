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
	read_at DATETIME
);
INSERT INTO "notifications" VALUES(1,'1','info','Plain',NULL,NULL,'{}',NULL,'2026-12-26 08:40:55.165000',NULL);
INSERT INTO "notifications" VALUES(2,'1','order','Your order shipped','It arrives
on Friday.','/orders/7?a=1&b=2','{"order":7,"lines":[1.5,null,true,{"é":"😀"}]}','order:7','2026-12-26 08:40:55.167000','2026-12-26 08:40:55.174000');
INSERT INTO "notifications" VALUES(3,'1','system','Maintenance tonight','',NULL,'{}','maintenance','2026-12-26 08:40:55.168000',NULL);
INSERT INTO "notifications" VALUES(4,'2','system','Maintenance tonight','',NULL,'{}','maintenance','2026-12-26 08:40:55.168000','2026-12-26 08:40:55.175000');
INSERT INTO "notifications" VALUES(5,'acme:ann','system','Maintenance tonight','',NULL,'{}','maintenance','2026-12-26 08:40:55.168000',NULL);
INSERT INTO "notifications" VALUES(6,'9f1c2d3e-0000-4000-8000-00000000abcd','system','Maintenance tonight','',NULL,'{}','maintenance','2026-12-26 08:40:55.168000',NULL);
INSERT INTO "notifications" VALUES(8,'1','info','4 likes',NULL,NULL,'{}','likes','2026-12-26 08:40:55.171000',NULL);
INSERT INTO "notifications" VALUES(9,'acme:ann','info','알림 👩‍👩‍👧 החשבון','''; -- %s :user \ " <b>&amp;</b>','https://example.com/é','{}',NULL,'2026-12-26 08:40:55.172000',NULL);
INSERT INTO "notifications" VALUES(10,'2','info','   ',NULL,NULL,'{}',NULL,'2026-12-26 08:40:55.173000','2026-12-26 08:40:55.175000');
CREATE TABLE notifications_doorbell (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	payload VARCHAR(8000) NOT NULL, 
	created_at DATETIME NOT NULL
);
INSERT INTO "notifications_doorbell" VALUES(1,'[0,"new","1"]','2026-12-26 08:40:55.165000');
INSERT INTO "notifications_doorbell" VALUES(2,'[0,"new","1"]','2026-12-26 08:40:55.167000');
INSERT INTO "notifications_doorbell" VALUES(3,'[0,"new","1","2","acme:ann","9f1c2d3e-0000-4000-8000-00000000abcd"]','2026-12-26 08:40:55.168000');
INSERT INTO "notifications_doorbell" VALUES(4,'[0,"new","1"]','2026-12-26 08:40:55.169000');
INSERT INTO "notifications_doorbell" VALUES(5,'[0,"new","1"]','2026-12-26 08:40:55.171000');
INSERT INTO "notifications_doorbell" VALUES(6,'[1,"inbox","1"]','2026-12-26 08:40:55.171000');
INSERT INTO "notifications_doorbell" VALUES(7,'[0,"new","acme:ann"]','2026-12-26 08:40:55.172000');
INSERT INTO "notifications_doorbell" VALUES(8,'[0,"new","2"]','2026-12-26 08:40:55.173000');
INSERT INTO "notifications_doorbell" VALUES(9,'[0,"inbox","1"]','2026-12-26 08:40:55.174000');
INSERT INTO "notifications_doorbell" VALUES(10,'[0,"inbox","2"]','2026-12-26 08:40:55.175000');
INSERT INTO "notifications_doorbell" VALUES(11,'[0,"sync",["1","cart",{"items":3}]]','2026-12-26 08:40:55.177000');
INSERT INTO "notifications_doorbell" VALUES(12,'[0,"new","1"]','2026-12-26 08:40:55.178000');
INSERT INTO "notifications_doorbell" VALUES(13,'[0,"inbox","1"]','2026-12-26 08:40:55.180000');
CREATE INDEX idx_notifications_type ON notifications (user_id, type, id);
CREATE INDEX idx_notifications_user_id_id ON notifications (user_id, id);
CREATE UNIQUE INDEX idx_notifications_key ON notifications (user_id, "key") WHERE "key" IS NOT NULL;
CREATE INDEX idx_notifications_unread ON notifications (user_id, id) WHERE read_at IS NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('notifications',11);
INSERT INTO "sqlite_sequence" VALUES('notifications_doorbell',13);
COMMIT;
