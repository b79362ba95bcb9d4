SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE public.notifications (
    id bigint NOT NULL,
    user_id character varying(255) NOT NULL,
    type character varying(64) NOT NULL,
    title character varying(500) NOT NULL,
    body character varying(10000),
    url character varying(2048),
    data character varying(16384) NOT NULL,
    key character varying(255),
    created_at timestamp with time zone NOT NULL,
    read_at timestamp with time zone,
    subject character varying(255) COLLATE pg_catalog."C",
    group_id character varying(32),
    count integer,
    actor_count integer,
    actors text,
    acted character varying(64),
    actor_id character varying(255),
    unrendered text,
    last_key character varying(255)
);

CREATE TABLE public.notifications_doorbell (
    id bigint NOT NULL,
    payload character varying(8000) NOT NULL,
    created_at timestamp with time zone NOT NULL
);

CREATE SEQUENCE public.notifications_doorbell_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE public.notifications_doorbell_id_seq OWNED BY public.notifications_doorbell.id;

CREATE SEQUENCE public.notifications_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE public.notifications_id_seq OWNED BY public.notifications.id;

CREATE TABLE public.sse_notifications_calls (
    group_id character varying(32) NOT NULL,
    follows bigint NOT NULL,
    user_id character varying(255) NOT NULL,
    key character varying(255),
    type character varying(64) NOT NULL,
    title character varying(500) NOT NULL,
    body text,
    url text,
    data text NOT NULL,
    subject character varying(255) COLLATE pg_catalog."C",
    actors text,
    actor_id character varying(255),
    unrendered text
);

CREATE TABLE public.sse_notifications_devices (
    id character varying(64) NOT NULL,
    user_id character varying(255) NOT NULL,
    endpoint text,
    p256dh character varying(87) NOT NULL,
    auth character varying(22) NOT NULL,
    used_at timestamp with time zone NOT NULL,
    took bigint
);

CREATE TABLE public.sse_notifications_leases (
    user_id character varying(255) NOT NULL,
    channel character varying(64) NOT NULL,
    busy_until timestamp with time zone NOT NULL,
    holder character varying(32),
    failure text
);

CREATE TABLE public.sse_notifications_mutes (
    user_id character varying(255) NOT NULL,
    subject character varying(255) NOT NULL COLLATE pg_catalog."C",
    label character varying(500),
    created_at timestamp with time zone NOT NULL,
    actor_a character varying(255),
    actor_b character varying(255),
    actor_c character varying(255)
);

CREATE TABLE public.sse_notifications_outbox (
    user_id character varying(255) NOT NULL,
    channel character varying(64) NOT NULL,
    item_id bigint NOT NULL,
    group_id character varying(32),
    follows bigint,
    type character varying(64) NOT NULL,
    subject character varying(255) COLLATE pg_catalog."C",
    required boolean NOT NULL,
    queued_at timestamp with time zone NOT NULL,
    waits_from timestamp with time zone NOT NULL,
    failures integer NOT NULL,
    first_failed_at timestamp with time zone
);

CREATE TABLE public.sse_notifications_preferences (
    user_id character varying(255) NOT NULL,
    type character varying(64) NOT NULL,
    channel character varying(64) NOT NULL,
    enabled boolean NOT NULL
);

CREATE TABLE public.sse_notifications_schedule (
    id bigint NOT NULL,
    deliver_at timestamp with time zone NOT NULL,
    batch character varying(32) NOT NULL,
    user_id character varying(255) NOT NULL,
    key character varying(255),
    type character varying(64) NOT NULL,
    title character varying(500) NOT NULL,
    body text,
    url text,
    data text NOT NULL,
    subject character varying(255) COLLATE pg_catalog."C",
    actors text,
    actor_id character varying(255),
    unrendered text
);

CREATE SEQUENCE public.sse_notifications_schedule_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE public.sse_notifications_schedule_id_seq OWNED BY public.sse_notifications_schedule.id;

ALTER TABLE ONLY public.notifications ALTER COLUMN id SET DEFAULT nextval('public.notifications_id_seq'::regclass);

ALTER TABLE ONLY public.notifications_doorbell ALTER COLUMN id SET DEFAULT nextval('public.notifications_doorbell_id_seq'::regclass);

ALTER TABLE ONLY public.sse_notifications_schedule ALTER COLUMN id SET DEFAULT nextval('public.sse_notifications_schedule_id_seq'::regclass);

INSERT INTO public.notifications VALUES (1, '1', 'info', 'Plain', NULL, NULL, '{}', NULL, '2026-12-30 11:10:04.582513+05:45', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.notifications VALUES (2, '1', 'order', 'Your order shipped', 'It arrives
on Friday.', '/orders/7?a=1&b=2', '{"order":7,"lines":[1.5,null,true,{"é":"😀"}]}', 'order:7', '2026-12-30 11:10:04.594486+05:45', '2026-12-30 11:10:04.598219+05:45', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.notifications VALUES (5, '1', 'like', 'Cy likes it', NULL, NULL, '{}', NULL, '2026-12-30 11:10:04.612663+05:45', NULL, 'topic:7/post:é', '01a2c568b9db0da336e7648fa5418130', 3, 3, '[{"id":"Cy","name":"Cy","avatar":"/a.png"},{"id":"B\u00f6 \ud83d\ude00","name":"B\u00f6 \ud83d\ude00","avatar":"/a.png"},{"id":"Ann","name":"Ann","avatar":"/a.png"}]', NULL, NULL, NULL, 'like:Cy');
INSERT INTO public.notifications VALUES (6, '1', 'invite', 'Join us', NULL, NULL, '{}', NULL, '2026-12-30 11:10:04.614292+05:45', '2026-12-30 11:10:04.621874+05:45', NULL, NULL, NULL, NULL, NULL, 'accept', NULL, NULL, NULL);
INSERT INTO public.notifications VALUES (7, '2', 'alert', 'Sent', NULL, NULL, '{}', NULL, '2026-12-30 11:10:04.635861+05:45', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.notifications VALUES (8, '1', 'alert', 'Waits for its channel', NULL, NULL, '{}', NULL, '2026-12-30 11:10:04.654532+05:45', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.notifications VALUES (9, 'ann', 'info', 'For ''ann''', NULL, NULL, '{}', 'same', '2026-12-30 11:10:04.658426+05:45', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.notifications VALUES (10, 'Ann', 'info', 'For ''Ann''', NULL, NULL, '{}', 'same', '2026-12-30 11:10:04.662159+05:45', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.notifications VALUES (11, 'ann ', 'info', 'For ''ann ''', NULL, NULL, '{}', 'same', '2026-12-30 11:10:04.665324+05:45', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.notifications VALUES (12, 'änn😀', 'info', 'For ''änn😀''', NULL, NULL, '{}', 'same', '2026-12-30 11:10:04.667754+05:45', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);

INSERT INTO public.sse_notifications_calls VALUES ('01a2c568b9db0da336e7648fa5418130', 0, '1', 'like:Ann', 'like', 'Ann likes it', NULL, NULL, '{}', 'topic:7/post:é', '[{"id":"Ann","name":"Ann","avatar":"/a.png"}]', 'Ann', NULL);
INSERT INTO public.sse_notifications_calls VALUES ('01a2c568b9db0da336e7648fa5418130', 3, '1', 'like:Bö 😀', 'like', 'Bö 😀 likes it', NULL, NULL, '{}', 'topic:7/post:é', '[{"id":"B\u00f6 \ud83d\ude00","name":"B\u00f6 \ud83d\ude00","avatar":"/a.png"}]', 'Bö 😀', NULL);
INSERT INTO public.sse_notifications_calls VALUES ('01a2c568b9db0da336e7648fa5418130', 4, '1', 'like:Cy', 'like', 'Cy likes it', NULL, NULL, '{}', 'topic:7/post:é', '[{"id":"Cy","name":"Cy","avatar":"/a.png"}]', 'Cy', NULL);

INSERT INTO public.sse_notifications_devices VALUES ('053b562bdac6d3c253e7e4c5c558137043d76ecd14c37492c8239e4ffc34fcca', '1', 'https://push.example/push/LJtZUYvz3cAHo5pfzs2zExUWvYSTl-LTq5MK7FG7hJU', 'BLECPN9iYKWmN1cjsMnCMfVXZhTzljka_U-GTBzUvGHGMwKclC9SJJPIbtXvfifFh3UkYi9iZlTotVXLs9flq5s', 'O-Iow9RP1DPJ7NQs6j2_kw', '2026-12-30 11:10:04.690102+05:45', NULL);

INSERT INTO public.sse_notifications_leases VALUES ('2', 'chat', '2026-12-30 12:10:05.639+05:45', NULL, NULL);

INSERT INTO public.sse_notifications_mutes VALUES ('1', 'topic:7', 'Cy likes it', '2026-12-30 11:10:04.680343+05:45', 'Cy', NULL, NULL);
INSERT INTO public.sse_notifications_mutes VALUES ('1', 'topic:8', NULL, '2026-12-30 11:10:04.683031+05:45', NULL, NULL, NULL);

INSERT INTO public.sse_notifications_outbox VALUES ('1', 'chat', 8, NULL, NULL, 'alert', NULL, false, '2026-12-30 11:10:04.654532+05:45', '2026-12-30 11:10:04.654532+05:45', 0, NULL);

INSERT INTO public.sse_notifications_preferences VALUES ('1', 'news', 'inbox', false);
INSERT INTO public.sse_notifications_preferences VALUES ('2', '', 'chat', false);

INSERT INTO public.sse_notifications_schedule VALUES (1, '2999-01-01 05:45:00+05:45', 'ec5dfb56f9a3636550e3858a0d33bc19', '1', 'reminder', 'info', 'Reminder', NULL, NULL, '{}', NULL, NULL, NULL, NULL);

SELECT pg_catalog.setval('public.notifications_doorbell_id_seq', 1, false);

SELECT pg_catalog.setval('public.notifications_id_seq', 13, true);

SELECT pg_catalog.setval('public.sse_notifications_schedule_id_seq', 1, true);

ALTER TABLE ONLY public.notifications_doorbell
    ADD CONSTRAINT notifications_doorbell_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.notifications
    ADD CONSTRAINT notifications_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.sse_notifications_calls
    ADD CONSTRAINT sse_notifications_calls_pkey PRIMARY KEY (group_id, follows);

ALTER TABLE ONLY public.sse_notifications_devices
    ADD CONSTRAINT sse_notifications_devices_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.sse_notifications_leases
    ADD CONSTRAINT sse_notifications_leases_pkey PRIMARY KEY (user_id, channel);

ALTER TABLE ONLY public.sse_notifications_mutes
    ADD CONSTRAINT sse_notifications_mutes_pkey PRIMARY KEY (user_id, subject);

ALTER TABLE ONLY public.sse_notifications_outbox
    ADD CONSTRAINT sse_notifications_outbox_pkey PRIMARY KEY (user_id, channel, item_id);

ALTER TABLE ONLY public.sse_notifications_preferences
    ADD CONSTRAINT sse_notifications_preferences_pkey PRIMARY KEY (user_id, type, channel);

ALTER TABLE ONLY public.sse_notifications_schedule
    ADD CONSTRAINT sse_notifications_schedule_pkey PRIMARY KEY (id);

CREATE INDEX idx_notifications_actor ON public.notifications USING btree (actor_id) WHERE (actor_id IS NOT NULL);

CREATE INDEX idx_notifications_all_keys ON public.notifications USING btree (key) WHERE (length((key)::text) > 0);

CREATE INDEX idx_notifications_all_subjects ON public.notifications USING btree (subject) WHERE (length((subject)::text) > 0);

CREATE INDEX idx_notifications_calls_actor ON public.sse_notifications_calls USING btree (actor_id, group_id, follows) WHERE (actor_id IS NOT NULL);

CREATE INDEX idx_notifications_calls_key ON public.sse_notifications_calls USING btree (key, user_id) WHERE (key IS NOT NULL);

CREATE INDEX idx_notifications_devices_user ON public.sse_notifications_devices USING btree (user_id);

CREATE INDEX idx_notifications_group ON public.notifications USING btree (group_id) WHERE (group_id IS NOT NULL);

CREATE UNIQUE INDEX idx_notifications_key ON public.notifications USING btree (user_id, key) WHERE (key IS NOT NULL);

CREATE INDEX idx_notifications_mutes_actor_a ON public.sse_notifications_mutes USING btree (actor_a) WHERE (actor_a IS NOT NULL);

CREATE INDEX idx_notifications_mutes_actor_b ON public.sse_notifications_mutes USING btree (actor_b) WHERE (actor_b IS NOT NULL);

CREATE INDEX idx_notifications_mutes_actor_c ON public.sse_notifications_mutes USING btree (actor_c) WHERE (actor_c IS NOT NULL);

CREATE INDEX idx_notifications_outbox_due ON public.sse_notifications_outbox USING btree (channel, waits_from);

CREATE INDEX idx_notifications_read_at ON public.notifications USING btree (user_id, read_at, id, type) WHERE (1 = 0);

CREATE INDEX idx_notifications_schedule_actor ON public.sse_notifications_schedule USING btree (actor_id) WHERE (actor_id IS NOT NULL);

CREATE INDEX idx_notifications_schedule_due ON public.sse_notifications_schedule USING btree (deliver_at, id);

CREATE INDEX idx_notifications_schedule_key ON public.sse_notifications_schedule USING btree (key, user_id) WHERE (key IS NOT NULL);

CREATE INDEX idx_notifications_schedule_subject ON public.sse_notifications_schedule USING btree (subject) WHERE (subject IS NOT NULL);

CREATE INDEX idx_notifications_schedule_user ON public.sse_notifications_schedule USING btree (user_id);

CREATE INDEX idx_notifications_subject ON public.notifications USING btree (user_id, subject, read_at, type) WHERE ((subject IS NOT NULL) OR (count IS NOT NULL));

CREATE INDEX idx_notifications_type ON public.notifications USING btree (user_id, type, id);

CREATE INDEX idx_notifications_unread ON public.notifications USING btree (user_id, id) WHERE (read_at IS NULL);

CREATE INDEX idx_notifications_unread_type ON public.notifications USING btree (user_id, type, id) WHERE (read_at IS NULL);

CREATE INDEX idx_notifications_user_id_id ON public.notifications USING btree (user_id, id);
