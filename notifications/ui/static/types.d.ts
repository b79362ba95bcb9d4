// Types for the JSDoc comments of the modules beside this file. It is never served.

import type { Connection } from "./connection.js";

export interface Item {
  id: number;
  type: string;
  title: string;
  body: string | null;
  url: string | null;
  data: Record<string, unknown>;
  created_at: string;
  read_at: string | null;
  // While a deploy is under way, an older server may answer without these.
  subject?: string | null;
  group_id?: string | null;
  count?: number;
  actors?: Actor[];
  actions?: { name: string; label: string }[];
  acted?: string | null;
  archived_at?: string | null;
  snoozed_until?: string | null;
  /** Only in a frame: it is history, or was put back, and so gets no toast. */
  quiet?: boolean;
  /** It is in every inbox, and can't be snoozed. */
  announcement?: boolean;
  /** Our own mark, on an urgent item that a list keeps at its top. */
  isPinned?: boolean;
}

export interface Actor {
  id: string;
  name: string;
  avatar: string | null;
}

/** A press of an action's button. One that failed has the handler's `message`, or else a `label`. */
export interface Attempt {
  name: string;
  state: "pending" | "done" | "failed";
  message?: string;
  label?: string;
  /** Set if it failed where the user could not see its row. */
  unseen?: Failure;
}

/** Something that the user asked for, and has to be told did not happen. */
export interface Failure {
  /** The item or the text that it was about. With none, it was "Mark all read". */
  about?: Item | string;
  /** The name of the label that says why, unless there is a handler's own `message`. */
  label: string;
  message?: string;
  retry?: () => void;
}

/** What is said of all the failures together. */
export interface FailureReport {
  reason: string;
  about: string;
  canRetry: boolean;
}

/** A mute or a watch. */
export interface Rule {
  subject: string;
  label: string | null;
  url?: string | null;
}

/** What a watch button shows: the user's own rules about its subject, and the nearest above it. */
export interface Standing {
  subject: string;
  watched: boolean;
  muted: boolean;
  inherited: (Rule & { muted: boolean }) | null;
}

/** The first of a user's mutes or watches, newest first. */
export interface Rules {
  listed: Rule[];
  /** Set if there are older ones. */
  nextBefore?: string | null;
}

export type RuleKind = "muted" | "watched";

/** The switches as `GET me/preferences` gives them, and as many rules as were wanted. */
export interface Preferences {
  types: { name: string; label: string; required: boolean; channels: Record<string, boolean> }[];
  channels: { name: string; label: string; enabled: boolean }[];
  muted: Rules;
  watched: Rules;
}

/** The answer to `GET me/timing`. A setting with no zone of its own has the outer one, or UTC. */
export interface TimingSettings {
  channels: {
    name: string;
    label: string;
    every: string | null;
    at: string;
    weekday: number;
    timezone: string | null;
    next: string | null;
  }[];
  quiet_hours: { start: string; end: string; timezone: string | null } | null;
  timezone: string | null;
}

export interface Filter {
  unreadOnly: boolean;
  archived: boolean;
  /** Empty for every type. */
  type: string;
}

/** An item as a list shows it. */
export interface ItemView extends Item {
  /** The name of the label that its row shows as a note. row.js says which mean that it leaves. */
  note?: string;
  canUndo?: boolean;
  /** When a snooze that the user has just asked for will end. */
  until?: string;
  /** It is unread, and of an urgent type. */
  isUrgent?: boolean;
  icon?: string;
  attempt?: Attempt;
  /** Which of the two its row offers. */
  mute?: "mute" | "unmute";
}

/** Something the user has asked for, about one `item` or all of a `type` that are `upTo` an id. */
export interface Change {
  /** `undo` puts an archived item back as it was, and `restore` as read. */
  kind: "read" | "unread" | "archive" | "snooze" | "undo" | "restore" | "remove";
  item?: Item;
  upTo?: number;
  type?: string;
  until?: string;
  /** What it adds to the unread count. */
  delta: number;
  state: "queued" | "sending" | "saved" | "failed" | "dropped";
  /** It failed with no answer, so it may have been saved. */
  isInDoubt?: boolean;
}

/** What a tag loads to draw its contents. */
export interface TagViews {
  /** The name of the label that the status line should show, if it has no `failure` to tell. */
  state: string;
  failure: FailureReport | undefined;
  draw(): void;
  /** The user is moving on, so nothing may wait. */
  saveNow(): void;
  /** Leave nothing of the account in the page. */
  forget(): void;
}

/** What a tag gives to its views. */
export interface Setup {
  root: ShadowRoot;
  connection: Connection;
  labels: Labels;
  /** Aborts when the tag leaves the page, or becomes another account's. */
  signal: AbortSignal;
  redraw: () => void;
}

/** What `notification_options()` gives a template. */
export interface Options {
  url: string;
  account: string;
  /** Null if the database did not answer. The server takes "Infinity" for a first connection. */
  cursor: string | null;
  unread: number;
  heartbeat: number;
  locale: string;
  /** The locale with the server's signature, by which it answers in the page's language. */
  language: string;
  headers: Record<string, string>;
  push?: PushOptions;
  snooze?: boolean;
  /** There is a channel, and so something to time. */
  timing?: boolean;
  /** Not from the server: a workspace's tags get the JSON of their subjects here. */
  scope?: string;
  /** The names of the urgent types. */
  urgent?: string[];
  /** Each type that has an icon, with its URL. */
  icons?: [string, string][];
}

/** Only where the application has a WebPush channel. */
export interface PushOptions {
  key: string;
  worker: string;
  /** Whether this account had push on in this browser, when the server last heard from it. */
  on: boolean;
  types: string[];
}

export type Labels = Record<string, string>;

export type Status = "connecting" | "live" | "offline" | "signed-out";

/**
 * What the leading tab tells every tab, itself included. An empty report means "opening".
 *
 * The other tabs send only a number, their cursor: when they join, when they are shown, and when
 * a report starts beyond it. The leader answers with its state if the cursors agree, and otherwise
 * reopens the stream from the older one. So no tab keeps a log for another, and none has a hole.
 */
export interface Report {
  /** `frames` hold every notification after `from`, up to `to`. */
  from?: number;
  to?: number;
  frames?: string[];
  unread?: number;
  /** False if the server only lets this browser poll. */
  live?: boolean;
  /** A whole opening: `to` is the newest id even if it is lower than before, and lists are stale. */
  whole?: boolean;
  /** The stream has ended, and reopens after this many milliseconds. */
  wait?: number;
  /** It ended with no opening, or stalled. An opening and a close is polling, which is normal. */
  failed?: boolean;
}
