"""Compares the table, the clients and the channel with what the writers' journal calls for."""

import bisect
import itertools
import json
import sys
from collections import Counter, defaultdict

from ..support.postgres import sql
from .client import MAX_UNREAD, receipt_of, shown_by
from .oracle import Inbox
from .workload import GROUPED, ON_THE_CHANNEL

MUST_BE_ZERO = [
    # The table.
    "committed but not stored",
    "stored but taken back or a repeat",
    "stored twice",
    "stored out of order",
    "wrong group numbers",
    "wrong read marks",
    "left in the schedule or the outbox",
    # Whatever the table, a client or the channel has.
    "rolled back but seen",
    "another user's",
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
    # Commits.
    "commits unlike their answer",
    "failed commits with no fault",
    "deadlocks",
]
MOST_IN_A_DELIVERY = 100


class Audit:
    """`counts` has the findings, after the figures that show how much was put to the test."""

    def __init__(self, url, journal, channel_path):
        self.url, self.journal = url, journal
        self.figures, self.findings = Counter(), Counter(dict.fromkeys(MUST_BE_ZERO, 0))
        # The host's own rows settle each commit whose answer was lost.
        self.committed = {note for (note,) in sql(url, "SELECT note FROM orders WHERE id >= 0")}
        self.transactions = sorted(
            each for name, each in journal.attempted.items() if name in self.committed
        )
        self.calls = {call.name: call for _, calls in self.transactions for call in calls}
        self.deliveries = defaultdict(list)
        with channel_path.open() as lines:
            for user, at, items in map(json.loads, lines):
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
        self.found("commits unlike their answer", (journal.acknowledged ^ self.committed) - unknown)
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

    def check_user(self, user, clients, listed):
        inbox = Inbox(user)
        for transaction in self.transactions:
            inbox.commit(*transaction)
        self.figures["notifications"] += sum(inbox.stored.values())
        self.figures["in groups"] += sum(inbox.stored[type] for type in GROUPED)
        self.figures["scheduled"] += inbox.stored["reminder"]
        self.figures["cancelled in time"] += len(inbox.cancelled)
        self.figures["taken back"] += inbox.taken_back
        self.figures["repeats"] += inbox.repeats
        rows = read_table(self.url, user)
        self.figures["items at the end"] += len(rows)
        entries = self._check_table(inbox, rows)
        self.found("wrong in a list", {id for id, _ in rows.items() ^ listed.items()})
        for client in clients:
            self._check_receipts(inbox, client.receipts)
            self._check_client(client, rows)
        sent = list(itertools.chain.from_iterable(self.deliveries[user]))
        self._check_receipts(inbox, sent)
        self._check_channel(self.deliveries[user], sent, rows, entries)

    def _is_for(self, user, shown):
        call = self.calls.get(shown.call)
        if call is None:
            self.found("rolled back but seen", [shown])
        elif user not in call.users:
            self.found("another user's", [(user, shown)])
        return call is not None and user in call.users

    def _check_table(self, inbox, rows):
        """Returns the oracle's entry for each id that has one."""
        holders = {call.name: entry for entry in inbox.entries for call in entry.calls}
        ids = {}
        for id, (shown, is_read) in rows.items():
            if not self._is_for(inbox.user, shown):
                continue
            if (entry := holders.get(shown.call)) is None:
                self.found("stored but taken back or a repeat", [shown])
            elif ids.setdefault(entry, id) != id:
                self.found("stored twice", [shown])
            elif shown != entry.shown:
                self.found("wrong group numbers", [(shown, entry.shown)])
            elif entry.read not in (None, is_read):
                self.found("wrong read marks", [(shown, is_read)])
        self.found("committed but not stored", (e.shown for e in inbox.entries if e not in ids))
        in_order = [ids[entry] for entry in inbox.entries if entry in ids and not entry.latest.due]
        self.found("stored out of order", backwards(in_order))
        return {id: entry for entry, id in ids.items()}

    def _check_receipts(self, inbox, receipts):
        for _, shown, has_its_text, at in receipts:
            if not self._is_for(inbox.user, shown):
                continue
            if shown.call in inbox.cancelled:
                self.found("cancelled but delivered", [shown])
            elif shown not in inbox.versions:
                self.found("never so in the inbox", [shown])
            if at < (self.calls[shown.call].due or 0):
                self.found("scheduled but early", [shown])
            if not has_its_text:
                self.found("wrong text", [shown])

    def _check_client(self, client, rows):
        """An item that was merged or removed in time is owed to nobody. All the others are."""
        receipts = client.receipts
        ids = [receipt.id for receipt in receipts]
        self.figures["delivered"] += len(ids)
        self.figures["connections"] += client.connections
        self.found("lost", rows.keys() - set(ids))
        # A take-back can make a group show one call under two ids. Nothing else can.
        times = Counter(r.id if r.shown.type in GROUPED else r.shown.call for r in receipts)
        self.found("doubled", (times - Counter(times.keys())).elements())
        self.found("out of order", backwards(ids))
        unread = min(sum(not is_read for _, is_read in rows.values()), MAX_UNREAD)
        if client.badge != unread:
            self.found("wrong badges", [(client.user, client.badge, unread)])
        for reason, cursor in client.resyncs:
            # The only cause here is a cursor whose item has been merged or removed.
            if reason != "unknown-position" or cursor == "start" or int(cursor) in rows:
                self.found("resyncs with no cause", [(reason, cursor)])
        self.found("clients that gave up", client.named("gave-up"))

    def _check_channel(self, deliveries, sent, rows, entries):
        self.figures["sent on the channel"] += len(sent)
        self.found("sent with no channel", (r for r in sent if r.shown.type not in ON_THE_CHANNEL))
        names = {receipt.shown.call for receipt in sent}
        reached = list(itertools.accumulate((items[-1].id for items in deliveries), max))
        for id, entry in entries.items():
            shown, is_read = rows[id]
            if is_read or shown.type not in ON_THE_CHANNEL:
                continue
            self.figures["stayed unread, for the channel"] += 1
            # A group also went out with this call if it showed a later one, since taken back.
            if not names.isdisjoint(entry.history[entry.history.index(entry.latest.name) :]):
                continue
            # It may be left out only if the first delivery to pass it was full of newer ones.
            first = bisect.bisect_left(reached, id)
            items = deliveries[first] if first < len(deliveries) else []
            if len(items) == MOST_IN_A_DELIVERY and items[0].id > id:
                self.figures["of those, behind 100 newer ones"] += 1
            else:
                self.found("unread but never sent", [(id, shown)])


def backwards(ids):
    return [(first, then) for first, then in itertools.pairwise(ids) if then < first]


def read_table(url, user):
    """A user's rows, oldest first, as {id: (shown, is read)}."""
    columns = 'id, type, data, "count", actor_count, actors, read_at'
    query = f"SELECT {columns} FROM notifications WHERE user_id = :user ORDER BY id"
    rows = {}
    for id, type, data, count, actor_count, actors, read_at in sql(url, query, user=user):
        item = {"type": type, "count": count, "actor_count": actor_count}
        item |= {"data": json.loads(data), "actors": actors and json.loads(actors)}
        rows[id] = shown_by(item), read_at is not None
    return rows
