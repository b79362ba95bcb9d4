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
    read_at timestamp with time zone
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

ALTER TABLE ONLY public.notifications ALTER COLUMN id SET DEFAULT nextval('public.notifications_id_seq'::regclass);

ALTER TABLE ONLY public.notifications_doorbell ALTER COLUMN id SET DEFAULT nextval('public.notifications_doorbell_id_seq'::regclass);

INSERT INTO public.notifications (id, user_id, type, title, body, url, data, key, created_at, read_at) VALUES (1, '1', 'info', 'Plain', NULL, NULL, '{}', NULL, '2026-12-26 14:25:55.922453+05:45', NULL);
INSERT INTO public.notifications (id, user_id, type, title, body, url, data, key, created_at, read_at) VALUES (3, '1', 'system', 'Maintenance tonight', '', NULL, '{}', 'maintenance', '2026-12-26 14:25:55.928589+05:45', NULL);
INSERT INTO public.notifications (id, user_id, type, title, body, url, data, key, created_at, read_at) VALUES (5, 'acme:ann', 'system', 'Maintenance tonight', '', NULL, '{}', 'maintenance', '2026-12-26 14:25:55.928655+05:45', NULL);
INSERT INTO public.notifications (id, user_id, type, title, body, url, data, key, created_at, read_at) VALUES (6, '9f1c2d3e-0000-4000-8000-00000000abcd', 'system', 'Maintenance tonight', '', NULL, '{}', 'maintenance', '2026-12-26 14:25:55.928669+05:45', NULL);
INSERT INTO public.notifications (id, user_id, type, title, body, url, data, key, created_at, read_at) VALUES (8, '1', 'info', '4 likes', NULL, NULL, '{}', 'likes', '2026-12-26 14:25:55.932823+05:45', NULL);
INSERT INTO public.notifications (id, user_id, type, title, body, url, data, key, created_at, read_at) VALUES (9, 'acme:ann', 'info', '알림 👩‍👩‍👧 החשבון', '''; -- %s :user \ " <b>&amp;</b>', 'https://example.com/é', '{}', NULL, '2026-12-26 14:25:55.934648+05:45', NULL);
INSERT INTO public.notifications (id, user_id, type, title, body, url, data, key, created_at, read_at) VALUES (2, '1', 'order', 'Your order shipped', 'It arrives
on Friday.', '/orders/7?a=1&b=2', '{"order":7,"lines":[1.5,null,true,{"é":"😀"}]}', 'order:7', '2026-12-26 14:25:55.926074+05:45', '2026-12-26 14:25:55.937906+05:45');
INSERT INTO public.notifications (id, user_id, type, title, body, url, data, key, created_at, read_at) VALUES (4, '2', 'system', 'Maintenance tonight', '', NULL, '{}', 'maintenance', '2026-12-26 14:25:55.928648+05:45', '2026-12-26 14:25:55.939501+05:45');
INSERT INTO public.notifications (id, user_id, type, title, body, url, data, key, created_at, read_at) VALUES (10, '2', 'info', '   ', NULL, NULL, '{}', NULL, '2026-12-26 14:25:55.936237+05:45', '2026-12-26 14:25:55.939539+05:45');

SELECT pg_catalog.setval('public.notifications_doorbell_id_seq', 1, false);

SELECT pg_catalog.setval('public.notifications_id_seq', 11, true);

ALTER TABLE ONLY public.notifications_doorbell
    ADD CONSTRAINT notifications_doorbell_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.notifications
    ADD CONSTRAINT notifications_pkey PRIMARY KEY (id);

CREATE UNIQUE INDEX idx_notifications_key ON public.notifications USING btree (user_id, key) WHERE (key IS NOT NULL);

CREATE INDEX idx_notifications_type ON public.notifications USING btree (user_id, type, id);

CREATE INDEX idx_notifications_unread ON public.notifications USING btree (user_id, id) WHERE (read_at IS NULL);

CREATE INDEX idx_notifications_user_id_id ON public.notifications USING btree (user_id, id);
