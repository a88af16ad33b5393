"""Writes tables.json.gz: python -m streamproc.notation.tabulate"""

import gzip
import json
from collections.abc import Iterator

from streamproc.notation import cldr
from streamproc.notation.months import Calendar
from streamproc.notation.spellings import KNOWN_UNITS
from streamproc.notation.tables import PATH, WORDS_PATH, Tables
from streamproc.notation.units import is_physical, registry
from streamproc.notation.vocabulary import Vocabulary, Words


def tabulate() -> tuple[Tables, list[bytes]]:
    vocabulary, calendar = Vocabulary(Words(), Words()), Calendar()
    for name, data in cldr.data_of_every_locale():
        vocabulary.add_locale(name, data)
        calendar.add_locale(data)
    tables: Tables = {
        "months": {name: sorted(numbers) for name, numbers in sorted(calendar.months.items())},
        "month_words": sorted(calendar.month_words),
        "date_literals": sorted(calendar.literals),
        "units": dict(_units()),
    }
    return tables, [words.lines() for words in vocabulary]


def _units() -> Iterator[tuple[str, tuple[str, float, float]]]:
    units = registry.__wrapped__()  # a used one also lists the prefixed units that it was asked for
    for name in sorted(filter(is_physical, {*units, *KNOWN_UNITS})):
        try:
            zero, one, two = (units.Quantity(amount, name).to_base_units() for amount in (0.0, 1.0, 2.0))
        except Exception:  # pint has no one error for text that is not a unit
            continue
        offset = float(zero.magnitude)
        if abs(two.magnitude - 2 * one.magnitude + offset) <= 1e-9 * abs(one.magnitude):  # unlike decibels
            # Adding the offset to one degree loses digits.
            step = units.Quantity(1.0, name) - units.Quantity(0.0, name)
            yield name, (str(one.units), float(step.to_base_units().magnitude), offset)


if __name__ == "__main__":
    small_tables, word_tables = tabulate()
    PATH.write_bytes(gzip.compress(json.dumps(small_tables, ensure_ascii=False, indent=0).encode(), mtime=0))
    WORDS_PATH.write_bytes(gzip.compress(b"\n\n".join(word_tables), mtime=0))
