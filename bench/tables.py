"""Markdown tables."""

from collections.abc import Sequence
from typing import Any

Row = dict[str, Any]


def markdown(rows: Sequence[Row]) -> str:
    """Leaves out the columns that no row fills."""

    def cell(value: Any) -> str:
        return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)

    columns = list(dict.fromkeys(name for row in rows for name, value in row.items() if value is not None))
    lines = [columns, ["---", *["--:"] * (len(columns) - 1)]]
    lines += [[cell(row.get(name)) for name in columns] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    padded = ([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in padded)
