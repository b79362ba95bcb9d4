"""How fast clients may come back when all streams end at once.

More than the workers can open would fill their backlog, where the host's pages wait too.
"""

from __future__ import annotations

import time

# For each core, until this process has shown that it can open more.
RETURNS_PER_SECOND = 330
# The part of a core that returning streams may take. The database and the pages need the rest.
SHARE = 0.6
OPENINGS_IN_A_SAMPLE = 2000


class Pace:
    """It learns from the return after the last reload, when the process did little else.

    Other work only makes openings look dearer, so the cheapest sample is the truest.
    """

    def __init__(self) -> None:
        self.per_second: float = RETURNS_PER_SECOND
        self._openings = 0
        self._cpu_before = time.process_time()

    def count_opening(self) -> None:
        self._openings += 1
        if self._openings == OPENINGS_IN_A_SAMPLE:
            cpu = time.process_time()
            spent = max(cpu - self._cpu_before, 0.001)
            self.per_second = max(self.per_second, SHARE * self._openings / spent)
            self._openings, self._cpu_before = 0, cpu
