"""SQL as SQLite spells it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from datetime import datetime

from ..sql import Format, Query, Sql


class SQLiteSql(Sql):
    now = "strftime('%Y-%m-%d %H:%M:%f000', 'now')"

    def table_by(self, index: str | None) -> str:
        # With no statistics SQLite rates it like user_id_id, and takes whichever was made later.
        if index == "unread":
            return f"{self.table} INDEXED BY {self.tables.index_name(index)}"
        return self.table

    def size(self, column: str) -> str:
        return f"length(CAST({column} AS BLOB))"

    def iso(self, column: str) -> str:
        return f"strftime('%Y-%m-%dT%H:%M:%fZ', {column})"

    def each(self, parameter: str, sql_type: str) -> str:
        return f"json_each({parameter})"

    def pack(self, values: Sequence[str] | Sequence[int]) -> object:
        return json.dumps(values, ensure_ascii=False)

    def records(self, parameter: str, **sql_types: str) -> str:
        columns = ", ".join(f"json_extract(value, '$.{name}') AS {name}" for name in sql_types)
        return f"(SELECT {columns} FROM json_each({parameter})) AS records"

    def pack_time(self, time: datetime) -> object:
        # Cut to milliseconds, or strftime would round it.
        return time.replace(tzinfo=None).isoformat(" ", "milliseconds") + "000"

    def find_format(self, query: Query) -> Format:
        tables = self.tables
        schema = tables.notifications.schema
        rows = query(
            "SELECT wanted.value, found.name FROM json_each(:tables) AS wanted, "
            f"pragma_table_info(wanted.value{', :schema' if schema else ''}) AS found",
            {"tables": self.pack([table.name for table in tables.all]), "schema": schema},
        )
        found = set(map(tuple, rows))
        return Format(all((c.table.name, c.name) in found for c in tables.own_columns))
