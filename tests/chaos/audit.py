"""Compares the table, the clients and the channel with what the writers' journal calls for."""

import bisect
import itertools
import math
import sys
import time
from collections import Counter, defaultdict

from ..support.postgres import sql
from . import tables
from .client import MAX_UNREAD, receipt_of
from .journal import whole_notes
from .oracle import Inbox
from .workload import GROUPED, ON_THE_CHANNEL, SCHEDULED, has_timing, plain_id, tenant_of

MUST_BE_ZERO = [
    # The table.
    "committed but not stored",
    "stored but taken back or a repeat",
    "stored twice",
    "stored out of order",
    "wrong group numbers or text",
    "wrong read marks",
    "on the wrong side of the archive",
    "wrong watchers",
    "left in the schedule or the outbox",
    # Whatever the table, a client or the channel has.
    "rolled back but seen",
    "another user's",
    "another tenant's",
    # What clients and the channel got.
    "never so in the inbox",
    "wrong text",
    "scheduled but early",
    "cancelled but delivered",
    # Clients.
    "lost",
    "doubled",
    "out of order",
    "wrong badges",
    "wrong in a list",
    "resyncs with no cause",
    "clients that gave up",
    # The channel.
    "unread but never sent",
    "sent with no channel",
    "sent against its user's timing",
    # Commits.
    "commits unlike their answer",
    "failed commits with no fault",
    "deadlocks",
]
MOST_IN_A_DELIVERY = 100
# What was read just before a restore may reach a client or the channel this much later.
LAG_SECONDS = 3


class Audit:
    """`counts` has the findings, after the figures that show how much was put to the test."""

    def __init__(self, url, journal, channel_path, restores):
        """`restores` has the start and the end of each time whose commits were undone."""
        self.url, self.journal, self.restores = url, journal, restores
        self.figures, self.findings = Counter(), Counter(dict.fromkeys(MUST_BE_ZERO, 0))
        # The host's own rows settle each commit whose answer was lost.
        self.committed = {note for (note,) in sql(url, "SELECT note FROM orders WHERE id >= 0")}
        attempted = journal.attempted
        self.undone = {
            name
            for name in attempted.keys() - self.committed
            if self._in_a_restore(attempted[name].at)
        }
        self.transactions = sorted(attempted[name] for name in self.committed & attempted.keys())
        self.calls = {
            call.name: call
            for name in (self.committed | self.undone) & attempted.keys()
            for call in attempted[name].calls
            if call.method in ("notify", "announce")
        }
        self.announcements = tables.announcements(url)
        posts = [call for call in self.calls.values() if call.type == "post"]
        self.watchers = {(call.tenant, call.subject): set() for call in posts}
        self.deliveries = defaultdict(list)
        with channel_path.open() as lines:
            for user, at, items in whole_notes(lines):
                self.deliveries[user].append([receipt_of(item, at) for item in items])

    @property
    def counts(self):
        return {**self.figures, **self.findings}

    def found(self, finding, cases):
        cases = list(cases)
        if cases and not self.findings[finding]:
            print(f"{finding}, such as {cases[0]}", file=sys.stderr)
        self.findings[finding] += len(cases)

    def check_commits(self, outages):
        journal = self.journal
        unknown = journal.attempted.keys() - journal.acknowledged
        self.found(
            "commits unlike their answer",
            (journal.acknowledged ^ self.committed) - unknown - self.undone,
        )
        self.figures["commits undone by a restore"] = len(self.undone & journal.acknowledged)
        self.figures["commits"] = len(self.committed)
        self.figures["rollbacks"] = journal.rollbacks
        self.figures["commits with no answer"] = len(unknown)
        self.figures["of those, stored"] = len(unknown & self.committed)
        for began, ended, error in journal.failures:
            if "deadlock" in error.lower():
                self.found("deadlocks", [error])
            if any(began <= end and start <= ended for start, end in outages):
                self.figures["failed commits in a database outage"] += 1
            else:
                self.found("failed commits with no fault", [error])

    def check_user(self, user, clients, listed, listed_as_archived):
        inbox = Inbox(user)
        for transaction in self.transactions:
            inbox.commit(*transaction)
        self.figures["notifications"] += inbox.stored.total()
        self.figures["in groups"] += sum(inbox.stored[type] for type in GROUPED)
        self.figures["scheduled"] += sum(inbox.stored[type] for type in SCHEDULED)
        self.figures["scheduled, in groups"] += inbox.stored["nudge"]
        self.figures["announced"] += inbox.stored["news"]
        self.figures["cancelled in time"] += len(inbox.cancelled)
        self.figures.update(inbox.figures)
        for (tenant, subject), watchers in self.watchers.items():
            if tenant == tenant_of(user) and inbox.nearest_rule(subject) == "watch":
                watchers.add(plain_id(user))
        rows, archived = (tables.read_items(self.url, user, archived=a) for a in (False, True))
        self.figures["items at the end"] += len(rows)
        entries = self._check_table(inbox, rows, archived)
        self.found("wrong in a list", {id for id, _ in rows.items() ^ listed.items()})
        self.found(
            "wrong in a list", {id for id, _ in archived.items() ^ listed_as_archived.items()}
        )
        for client in clients:
            self._check_receipts(inbox, client.receipts)
            self._check_client(inbox, client, rows, entries)
        sent = list(itertools.chain.from_iterable(self.deliveries[user]))
        self._check_receipts(inbox, sent)
        self._check_channel(user, sent, rows, entries)
        self._check_timing(inbox)

    def check_watchers(self, host):
        """Call it after each user has been checked."""
        for (tenant, subject), expected in self.watchers.items():
            with host.notifier.tenant(tenant):
                found = host.call("watchers", subject)
            self.figures["watchers at the end"] += len(found)
            if sorted(found) != sorted(expected):
                self.found("wrong watchers", [(tenant, subject, found, expected)])

    def _in_a_restore(self, at):
        return any(start <= at <= end + LAG_SECONDS for start, end in self.restores)

    def _is_for(self, user, shown):
        call = self.calls.get(shown.call)
        if call is None:
            self.found("rolled back but seen", [shown])
        elif call.tenant != tenant_of(user):
            self.found("another tenant's", [(user, shown)])
        elif not call.reaches(user):
            self.found("another user's", [(user, shown)])
        return call is not None and call.reaches(user)

    def _check_table(self, inbox, rows, archived):
        """Returns the oracle's entry for each id that has one."""
        holders = {call.name: entry for entry in inbox.entries for call in entry.calls}
        ids, piles = {}, defaultdict(list)
        for id, (shown, is_read) in [*rows.items(), *archived.items()]:
            if not self._is_for(inbox.user, shown):
                continue
            if (entry := holders.get(shown.call)) is None:
                self.found("stored but taken back or a repeat", [shown])
            elif entry.is_a_pile:
                piles[entry].append((shown, is_read))
            elif ids.setdefault(entry, id) != id:
                self.found("stored twice", [shown])
            elif shown != entry.shown:
                self.found("wrong group numbers or text", [(shown, entry.shown)])
            elif entry.is_archived != (id in archived):
                self.found("on the wrong side of the archive", [shown])
            elif entry.read not in (None, is_read):
                self.found("wrong read marks", [(shown, is_read)])
        for entry, items in piles.items():
            self._check_pile(entry, items)
        missing = [entry for entry in inbox.entries if entry not in ids and entry not in piles]
        self.found("committed but not stored", (entry.shown for entry in missing))
        in_order = [ids[e] for e in inbox.entries if e in ids and not (e.latest.due or e.snoozes)]
        self.found("stored out of order", backwards(in_order))
        return {id: entry for entry, id in ids.items()}

    def _check_pile(self, entry, items):
        """Each call is in one of its items. If nothing was marked, there is only one."""
        expected = entry.shown
        is_right = sum(shown.count for shown, _ in items) == expected.count
        if entry.read is False:
            found = [(shown.actor_count, is_read) for shown, is_read in items]
            is_right &= found == [(expected.actor_count, False)]
        if not is_right:
            self.found("wrong group numbers or text", [(items, expected)])

    def _check_receipts(self, inbox, receipts):
        for id, shown, has_its_text, at in receipts:
            if not self._is_for(inbox.user, shown):
                continue
            if not has_its_text:
                self.found("wrong text", [shown])
            if self._in_a_restore(at):
                continue
            entry = inbox.entry_of.get(shown.call)
            if shown.call in inbox.cancelled:
                self.found("cancelled but delivered", [shown])
            elif entry is None or not (shown.type == "nudge" or shown in inbox.versions):
                self.found("never so in the inbox", [shown])
            snoozes = [until for old, until in entry.snoozes.items() if old < id] if entry else []
            if at < max([self.calls[shown.call].due or 0, *snoozes]):
                self.found("scheduled but early", [shown])

    def _check_client(self, inbox, client, rows, entries):
        receipts = client.receipts
        ids = [receipt.id for receipt in receipts]
        self.figures["delivered"] += len(ids)
        self.figures["connections"] += client.connections
        self.found("out of order", backwards(ids))
        once_archived = {id for id, entry in entries.items() if entry.was_archived}
        self.found("lost", self._lost(inbox, receipts, rows.keys() - once_archived))
        self.found("doubled", self._doubled(inbox, receipts))
        unread = min(sum(not is_read for _, is_read in rows.values()), MAX_UNREAD)
        if client.badge != unread:
            self.found("wrong badges", [(client.user, client.badge, unread)])
        for reason, cursor, at in client.resyncs:
            # The only cause here is a cursor whose item has been merged, put away or removed.
            is_gone = cursor != "start" and (
                int(cursor) not in rows or int(cursor) in once_archived
            )
            if reason != "unknown-position" or not (is_gone or self._in_a_restore(at)):
                self.found("resyncs with no cause", [(reason, cursor)])
        self.found("clients that gave up", client.named("gave-up"))

    def _lost(self, inbox, receipts, kept):
        """A client is owed what stayed, and each announcement that was there as it passed."""
        owed_until = dict.fromkeys(kept, math.inf)
        for id, name in self.announcements.items():
            if entry := inbox.entry_of.get(name):
                owed_until[id] = entry.gone_at
        reached = list(itertools.accumulate((receipt.id for receipt in receipts), max))
        for id in owed_until.keys() - {receipt.id for receipt in receipts}:
            later = bisect.bisect(reached, id)
            passed_at = receipts[later].at if later < len(receipts) else time.time()
            # A restore may bring back what a client passed while it was removed.
            was_in_the_backup = any(
                id < start * 1e6 for start, _ in self.restores if start <= passed_at
            )
            if passed_at < owed_until[id] and not (
                self._in_a_restore(passed_at) and was_in_the_backup
            ):
                yield id

    def _doubled(self, inbox, receipts):
        """Only a take-back, a snooze or a restore can show one call under two ids."""
        yield from (id for id, times in Counter(each.id for each in receipts).items() if times > 1)
        plain = [
            r for r in receipts if r.shown.type not in GROUPED and not self._in_a_restore(r.at)
        ]
        for name, times in Counter(
            name for _, name in {(r.id, r.shown.call) for r in plain}
        ).items():
            entry = inbox.entry_of.get(name)
            if entry and times > 1 + len(entry.snoozes):
                yield name

    def _check_timing(self, inbox):
        times = [items[0].at for items in self.deliveries[inbox.user]]
        times = sorted(at for at in times if not self._in_a_restore(at))
        for start, end in itertools.chain(*inbox.holds.values()):
            self.figures["waits that users chose"] += start < end
            within = times[bisect.bisect(times, start) : bisect.bisect_left(times, end)]
            self.found("sent against its user's timing", [(inbox.user, start, at) for at in within])

    def _check_channel(self, user, sent, rows, entries):
        deliveries = self.deliveries[user]
        self.figures["sent on the channel"] += len(sent)
        self.found("sent with no channel", (r for r in sent if r.shown.type not in ON_THE_CHANNEL))
        ids, names = {each.id for each in sent}, {each.shown.call for each in sent}
        for id, entry in entries.items():
            if id not in rows or rows[id][1] or entry.latest.type not in ON_THE_CHANNEL:
                continue
            self.figures["stayed unread, for the channel"] += 1
            # A group also went out with this call if it showed a later one, since taken back.
            since = entry.history[entry.history.index(entry.latest.name) :]
            if id in ids or (entry.latest.type in GROUPED and not names.isdisjoint(since)):
                continue
            # It may be left out only by the first delivery to pass it.
            passing = [items for items in deliveries if items[-1].id >= id]
            first = [*itertools.takewhile(lambda items: self._in_a_restore(items[0].at), passing)]
            if any(
                had_no_room(items, id, entry.latest.type, may_be_daily=has_timing(user))
                for items in passing[: len(first) + 1]
            ):
                self.figures["of those, left out of a full delivery"] += 1
            else:
                self.found("unread but never sent", [(user, id, entry.shown)])


def had_no_room(items, id, type, *, may_be_daily):
    """A delivery is full of newer items. A daily one is so once it has that type's share."""
    newer = [item for item in items if item.id > id]
    of_its_type = [item for item in items if item.shown.type == type]
    has_its_share = len(of_its_type) >= MOST_IN_A_DELIVERY // len(ON_THE_CHANNEL)
    return len(newer) == MOST_IN_A_DELIVERY or (
        may_be_daily and has_its_share and of_its_type[0].id > id
    )


def backwards(ids):
    return [(first, then) for first, then in itertools.pairwise(ids) if then < first]
