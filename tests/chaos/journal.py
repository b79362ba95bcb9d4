"""What the writers and the channel say that they did, in files that outlive a killed process."""

import json
from contextlib import suppress
from typing import NamedTuple

from .workload import Call


def note(path, *fields):
    """One write, so that processes can share a file. It begins a line, as the last may be cut."""
    with open(path, "ab", buffering=0) as file:
        file.write(b"\n%s\n" % json.dumps(fields).encode())


def whole_notes(lines):
    """A kill can cut a long write short. Its attempt then never ended, and is made again."""
    for line in lines:
        with suppress(json.JSONDecodeError):
            yield json.loads(line)


class Transaction(NamedTuple):
    at: float  # a moment at which it held its recipients' locks
    calls: list


class Journal:
    """Reads the writers' file as it grows."""

    def __init__(self, path):
        path.touch()
        self.path = path
        self.attempted = {}  # each transaction that got as far as its COMMIT, by name
        self.acknowledged = set()
        self.rollbacks = 0
        self.failures = []  # (began, ended, error)
        self.undone = 0  # notifications that a restore has taken away
        self.last_wait = 0  # when every expiry and every user's wait for mail has passed
        self._offset = self._notifications = 0

    def notifications(self):
        """At least this many have been stored so far."""
        self.catch_up()
        return self._notifications - self.undone

    def catch_up(self):
        with self.path.open("rb") as file:
            file.seek(self._offset)
            lines = file.read().split(b"\n")[:-1]
        self._offset += sum(len(line) + 1 for line in lines)
        for fields in whole_notes(lines):
            match fields:
                case ["committing", name, at, calls]:
                    self.attempted[name] = Transaction(at, [Call(*call) for call in calls])
                    ends = [call.until or 0 for call in self.attempted[name].calls]
                    self.last_wait = max(self.last_wait, *ends)
                case ["committed", name]:
                    self.acknowledged.add(name)
                    self._notifications += sum(c.sure_to_store for c in self.attempted[name].calls)
                case ["rolled back"]:
                    self.rollbacks += 1
                case ["failed", *failure]:
                    self.failures.append(failure)
