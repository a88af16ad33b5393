"""Tables for the terminal."""

import math
import re
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table

from streamproc.cli.common import output
from streamproc.jsontext import JsonObject, as_text

if TYPE_CHECKING:
    from streamproc.quality.dqi import Quality

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Keeps a record's escape sequences from reaching the terminal."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def as_lines(record: JsonObject) -> str:
    return printable("\n".join(f"{key}: {as_text(value)}" for key, value in record.items()))


def side_by_side(left: str, right: str, *, header: bool) -> Table:
    table = Table(box=box.SQUARE, show_header=header, width=min(output.width, 110))
    table.add_column("Source", ratio=1, overflow="fold")
    table.add_column("Result", ratio=1, overflow="fold")
    table.add_row(left, right)
    return table


def show_quality(quality: "Quality") -> None:
    if quality.dqi is None:
        output.print("No results, so no DQI.")
        return
    table = Table("Attribute", box=box.SIMPLE_HEAD)
    for title in ("Fill", "Conformity", "DQI", "Weight"):
        table.add_column(title, justify="right")
    for key, one in quality.attributes.items():
        table.add_row(
            key, f"{one.fill_rate:.0%}", f"{one.conformity_rate:.0%}", f"{100 * one.dqi:.1f}", str(one.weight)
        )
    output.print(table)
    output.print(f"DQI {quality.dqi:.1f} over {plural(quality.records, 'record')}", style="bold")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def money(usd: float) -> str:
    """With cents, and with two digits that count where the amount is smaller."""
    decimals = max(2, 1 - math.floor(math.log10(usd))) if usd > 0 else 2
    return f"${usd:,.{decimals}f}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"
