"""SQL as SQLite spells it."""

from __future__ import annotations

import json
from collections.abc import Sequence

from ..sql import Sql


class SQLiteSql(Sql):
    now = "strftime('%Y-%m-%d %H:%M:%f000', 'now')"

    def size(self, column: str) -> str:
        return f"length(CAST({column} AS BLOB))"

    def iso(self, column: str) -> str:
        return f"strftime('%Y-%m-%dT%H:%M:%fZ', {column})"

    def each(self, parameter: str, sql_type: str) -> str:
        return f"json_each({parameter})"

    def pack(self, values: Sequence[str] | Sequence[int]) -> object:
        return json.dumps(values, ensure_ascii=False)
