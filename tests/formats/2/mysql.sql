CREATE TABLE `notifications` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `user_id` varbinary(1020) NOT NULL,
  `type` varbinary(256) NOT NULL,
  `title` varchar(500) NOT NULL,
  `body` mediumtext DEFAULT NULL,
  `url` mediumtext DEFAULT NULL,
  `data` mediumtext NOT NULL,
  `key` varbinary(1020) DEFAULT NULL,
  `created_at` datetime(6) NOT NULL,
  `read_at` datetime(6) DEFAULT NULL,
  `subject` varbinary(1020) DEFAULT NULL,
  `group_id` varbinary(128) DEFAULT NULL,
  `count` int(11) DEFAULT NULL,
  `actor_count` int(11) DEFAULT NULL,
  `actors` mediumtext DEFAULT NULL,
  `acted` varchar(64) DEFAULT NULL,
  `actor_id` varbinary(1020) DEFAULT NULL,
  `unrendered` mediumtext DEFAULT NULL,
  `last_key` varbinary(1020) DEFAULT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `idx_notifications_key` (`user_id`,`key`),
  KEY `idx_notifications_actor` (`actor_id`),
  KEY `idx_notifications_all_keys` (`key`),
  KEY `idx_notifications_all_subjects` (`subject`),
  KEY `idx_notifications_group` (`group_id`),
  KEY `idx_notifications_read_at` (`user_id`,`read_at`,`id`,`type`),
  KEY `idx_notifications_subject` (`user_id`,`subject`,`read_at`,`type`),
  KEY `idx_notifications_type` (`user_id`,`type`,`id`),
  KEY `idx_notifications_unread` (`user_id`(1),`id`),
  KEY `idx_notifications_unread_type` (`user_id`(1),`type`,`id`),
  KEY `idx_notifications_user_id_id` (`user_id`,`id`)
) ENGINE=InnoDB AUTO_INCREMENT=14 DEFAULT CHARSET=utf8mb4 ROW_FORMAT=DYNAMIC;
INSERT INTO `notifications` VALUES (1,'1','info','Plain',NULL,NULL,'{}',NULL,'2026-12-30 05:25:05.593616',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO `notifications` VALUES (2,'1','order','Your order shipped','It arrives\non Friday.','/orders/7?a=1&b=2','{\"order\":7,\"lines\":[1.5,null,true,{\"é\":\"😀\"}]}','order:7','2026-12-30 05:25:05.598076','2026-12-30 05:25:05.603076',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO `notifications` VALUES (5,'1','like','Cy likes it',NULL,NULL,'{}',NULL,'2026-12-30 05:25:05.621783',NULL,'topic:7/post:é','01a2c568bdc86f929bd2b10e60ef614a',3,3,'[{\"id\":\"Cy\",\"name\":\"Cy\",\"avatar\":\"/a.png\"},{\"id\":\"B\\u00f6 \\ud83d\\ude00\",\"name\":\"B\\u00f6 \\ud83d\\ude00\",\"avatar\":\"/a.png\"},{\"id\":\"Ann\",\"name\":\"Ann\",\"avatar\":\"/a.png\"}]',NULL,NULL,NULL,'like:Cy');
INSERT INTO `notifications` VALUES (6,'1','invite','Join us',NULL,NULL,'{}',NULL,'2026-12-30 05:25:05.625240','2026-12-30 05:25:05.635627',NULL,NULL,NULL,NULL,NULL,'accept',NULL,NULL,NULL);
INSERT INTO `notifications` VALUES (7,'2','alert','Sent',NULL,NULL,'{}',NULL,'2026-12-30 05:25:05.644001',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO `notifications` VALUES (8,'1','alert','Waits for its channel',NULL,NULL,'{}',NULL,'2026-12-30 05:25:05.665950',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO `notifications` VALUES (9,'ann','info','For \'ann\'',NULL,NULL,'{}','same','2026-12-30 05:25:05.670705',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO `notifications` VALUES (10,'Ann','info','For \'Ann\'',NULL,NULL,'{}','same','2026-12-30 05:25:05.675446',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO `notifications` VALUES (11,'ann ','info','For \'ann \'',NULL,NULL,'{}','same','2026-12-30 05:25:05.680537',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO `notifications` VALUES (12,'änn😀','info','For \'änn😀\'',NULL,NULL,'{}','same','2026-12-30 05:25:05.685388',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE `notifications_doorbell` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `payload` mediumtext NOT NULL,
  `created_at` datetime(6) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=23 DEFAULT CHARSET=utf8mb4 ROW_FORMAT=DYNAMIC;
INSERT INTO `notifications_doorbell` VALUES (-1,'','2026-12-30 05:25:05.592195');
INSERT INTO `notifications_doorbell` VALUES (1,'[0,\"new\",\"1\"]','2026-12-30 05:25:05.594034');
INSERT INTO `notifications_doorbell` VALUES (2,'[0,\"new\",\"1\"]','2026-12-30 05:25:05.599416');
INSERT INTO `notifications_doorbell` VALUES (3,'[0,\"inbox\",\"1\"]','2026-12-30 05:25:05.603532');
INSERT INTO `notifications_doorbell` VALUES (4,'[0,\"new\",\"1\"]','2026-12-30 05:25:05.610611');
INSERT INTO `notifications_doorbell` VALUES (5,'[0,\"new\",\"1\"]','2026-12-30 05:25:05.617340');
INSERT INTO `notifications_doorbell` VALUES (6,'[1,\"inbox\",\"1\"]','2026-12-30 05:25:05.617793');
INSERT INTO `notifications_doorbell` VALUES (7,'[0,\"new\",\"1\"]','2026-12-30 05:25:05.622449');
INSERT INTO `notifications_doorbell` VALUES (8,'[1,\"inbox\",\"1\"]','2026-12-30 05:25:05.622692');
INSERT INTO `notifications_doorbell` VALUES (9,'[0,\"new\",\"1\"]','2026-12-30 05:25:05.625597');
INSERT INTO `notifications_doorbell` VALUES (10,'[0,\"inbox\",\"1\"]','2026-12-30 05:25:05.636105');
INSERT INTO `notifications_doorbell` VALUES (11,'[0,\"new\",\"2\"]','2026-12-30 05:25:05.645858');
INSERT INTO `notifications_doorbell` VALUES (12,'[0,\"new\",\"1\"]','2026-12-30 05:25:05.667393');
INSERT INTO `notifications_doorbell` VALUES (13,'[0,\"new\",\"ann\"]','2026-12-30 05:25:05.671548');
INSERT INTO `notifications_doorbell` VALUES (14,'[0,\"new\",\"Ann\"]','2026-12-30 05:25:05.676368');
INSERT INTO `notifications_doorbell` VALUES (15,'[0,\"new\",\"ann \"]','2026-12-30 05:25:05.681406');
INSERT INTO `notifications_doorbell` VALUES (16,'[0,\"new\",\"änn😀\"]','2026-12-30 05:25:05.686166');
INSERT INTO `notifications_doorbell` VALUES (17,'[0,\"inbox\",\"1\"]','2026-12-30 05:25:05.694510');
INSERT INTO `notifications_doorbell` VALUES (18,'[0,\"inbox\",\"2\"]','2026-12-30 05:25:05.697855');
INSERT INTO `notifications_doorbell` VALUES (19,'[0,\"inbox\",\"1\"]','2026-12-30 05:25:05.702893');
INSERT INTO `notifications_doorbell` VALUES (20,'[0,\"inbox\",\"1\"]','2026-12-30 05:25:05.707039');
INSERT INTO `notifications_doorbell` VALUES (21,'[0,\"new\",\"1\"]','2026-12-30 05:25:05.720492');
INSERT INTO `notifications_doorbell` VALUES (22,'[0,\"inbox\",\"1\"]','2026-12-30 05:25:05.724671');
CREATE TABLE `sse_notifications_calls` (
  `group_id` varbinary(128) NOT NULL,
  `follows` bigint(20) NOT NULL,
  `user_id` varbinary(1020) NOT NULL,
  `key` varbinary(1020) DEFAULT NULL,
  `type` varbinary(256) NOT NULL,
  `title` varchar(500) NOT NULL,
  `body` mediumtext DEFAULT NULL,
  `url` mediumtext DEFAULT NULL,
  `data` mediumtext NOT NULL,
  `subject` varbinary(1020) DEFAULT NULL,
  `actors` mediumtext DEFAULT NULL,
  `actor_id` varbinary(1020) DEFAULT NULL,
  `unrendered` mediumtext DEFAULT NULL,
  PRIMARY KEY (`group_id`,`follows`),
  KEY `idx_notifications_calls_actor` (`actor_id`,`group_id`,`follows`),
  KEY `idx_notifications_calls_key` (`key`,`user_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 ROW_FORMAT=DYNAMIC;
INSERT INTO `sse_notifications_calls` VALUES ('01a2c568bdc86f929bd2b10e60ef614a',0,'1','like:Ann','like','Ann likes it',NULL,NULL,'{}','topic:7/post:é','[{\"id\":\"Ann\",\"name\":\"Ann\",\"avatar\":\"/a.png\"}]','Ann',NULL);
INSERT INTO `sse_notifications_calls` VALUES ('01a2c568bdc86f929bd2b10e60ef614a',3,'1','like:Bö 😀','like','Bö 😀 likes it',NULL,NULL,'{}','topic:7/post:é','[{\"id\":\"B\\u00f6 \\ud83d\\ude00\",\"name\":\"B\\u00f6 \\ud83d\\ude00\",\"avatar\":\"/a.png\"}]','Bö 😀',NULL);
INSERT INTO `sse_notifications_calls` VALUES ('01a2c568bdc86f929bd2b10e60ef614a',4,'1','like:Cy','like','Cy likes it',NULL,NULL,'{}','topic:7/post:é','[{\"id\":\"Cy\",\"name\":\"Cy\",\"avatar\":\"/a.png\"}]','Cy',NULL);
CREATE TABLE `sse_notifications_devices` (
  `id` varbinary(256) NOT NULL,
  `user_id` varbinary(1020) NOT NULL,
  `endpoint` mediumtext DEFAULT NULL,
  `p256dh` varchar(87) NOT NULL,
  `auth` varchar(22) NOT NULL,
  `used_at` datetime(6) NOT NULL,
  `took` bigint(20) DEFAULT NULL,
  PRIMARY KEY (`id`),
  KEY `idx_notifications_devices_user` (`user_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 ROW_FORMAT=DYNAMIC;
INSERT INTO `sse_notifications_devices` VALUES ('e5804966a6470062f5550db137005c6c87a6a92f0fbf661388b3efe614cc9e1b','1','https://push.example/push/LeZBngUmcZJJeU_UUrM2rCGRCgyyFFqoSa1WSDh4ucg','BHOCfxZiJ5m7qAeI5YVINNqy3gOqAUMyDVjeeZaLcnQJ1IMeisRH4NjZqBebW_-dOLEmAo7r13j_8lFLjsYkFaU','uYfGHmrvI6hSb6_p9fRYIg','2026-12-30 05:25:05.714569',NULL);
CREATE TABLE `sse_notifications_leases` (
  `user_id` varbinary(1020) NOT NULL,
  `channel` varbinary(256) NOT NULL,
  `busy_until` datetime(6) NOT NULL,
  `holder` varbinary(128) DEFAULT NULL,
  `failure` mediumtext DEFAULT NULL,
  PRIMARY KEY (`user_id`,`channel`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 ROW_FORMAT=DYNAMIC;
INSERT INTO `sse_notifications_leases` VALUES ('2','chat','2026-12-30 06:25:06.649000',NULL,NULL);
CREATE TABLE `sse_notifications_mutes` (
  `user_id` varbinary(1020) NOT NULL,
  `subject` varbinary(1020) NOT NULL,
  `label` varchar(500) DEFAULT NULL,
  `created_at` datetime(6) NOT NULL,
  `actor_a` varbinary(1020) DEFAULT NULL,
  `actor_b` varbinary(1020) DEFAULT NULL,
  `actor_c` varbinary(1020) DEFAULT NULL,
  PRIMARY KEY (`user_id`,`subject`),
  KEY `idx_notifications_mutes_actor_a` (`actor_a`),
  KEY `idx_notifications_mutes_actor_c` (`actor_c`),
  KEY `idx_notifications_mutes_actor_b` (`actor_b`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 ROW_FORMAT=DYNAMIC;
INSERT INTO `sse_notifications_mutes` VALUES ('1','topic:7','Cy likes it','2026-12-30 05:25:05.702205','Cy',NULL,NULL);
INSERT INTO `sse_notifications_mutes` VALUES ('1','topic:8',NULL,'2026-12-30 05:25:05.706291',NULL,NULL,NULL);
CREATE TABLE `sse_notifications_outbox` (
  `user_id` varbinary(1020) NOT NULL,
  `channel` varbinary(256) NOT NULL,
  `item_id` bigint(20) NOT NULL,
  `group_id` varbinary(128) DEFAULT NULL,
  `follows` bigint(20) DEFAULT NULL,
  `type` varbinary(256) NOT NULL,
  `subject` varbinary(1020) DEFAULT NULL,
  `required` tinyint(1) NOT NULL,
  `queued_at` datetime(6) NOT NULL,
  `waits_from` datetime(6) NOT NULL,
  `failures` int(11) NOT NULL,
  `first_failed_at` datetime(6) DEFAULT NULL,
  PRIMARY KEY (`user_id`,`channel`,`item_id`),
  KEY `idx_notifications_outbox_due` (`channel`,`waits_from`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 ROW_FORMAT=DYNAMIC;
INSERT INTO `sse_notifications_outbox` VALUES ('1','chat',8,NULL,NULL,'alert',NULL,0,'2026-12-30 05:25:05.665950','2026-12-30 05:25:05.665950',0,NULL);
CREATE TABLE `sse_notifications_preferences` (
  `user_id` varbinary(1020) NOT NULL,
  `type` varbinary(256) NOT NULL,
  `channel` varbinary(256) NOT NULL,
  `enabled` tinyint(1) NOT NULL,
  PRIMARY KEY (`user_id`,`type`,`channel`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 ROW_FORMAT=DYNAMIC;
INSERT INTO `sse_notifications_preferences` VALUES ('1','news','inbox',0);
INSERT INTO `sse_notifications_preferences` VALUES ('2','','chat',0);
CREATE TABLE `sse_notifications_schedule` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `deliver_at` datetime(6) NOT NULL,
  `batch` varbinary(128) NOT NULL,
  `user_id` varbinary(1020) NOT NULL,
  `key` varbinary(1020) DEFAULT NULL,
  `type` varbinary(256) NOT NULL,
  `title` varchar(500) NOT NULL,
  `body` mediumtext DEFAULT NULL,
  `url` mediumtext DEFAULT NULL,
  `data` mediumtext NOT NULL,
  `subject` varbinary(1020) DEFAULT NULL,
  `actors` mediumtext DEFAULT NULL,
  `actor_id` varbinary(1020) DEFAULT NULL,
  `unrendered` mediumtext DEFAULT NULL,
  PRIMARY KEY (`id`),
  KEY `idx_notifications_schedule_due` (`deliver_at`,`id`),
  KEY `idx_notifications_schedule_user` (`user_id`),
  KEY `idx_notifications_schedule_subject` (`subject`),
  KEY `idx_notifications_schedule_key` (`key`,`user_id`),
  KEY `idx_notifications_schedule_actor` (`actor_id`)
) ENGINE=InnoDB AUTO_INCREMENT=2 DEFAULT CHARSET=utf8mb4 ROW_FORMAT=DYNAMIC;
INSERT INTO `sse_notifications_schedule` VALUES (1,'2999-01-01 00:00:00.000000','6e120313d44d6aef6f91a6f6ef241d2b','1','reminder','info','Reminder',NULL,NULL,'{}',NULL,NULL,NULL,NULL);
