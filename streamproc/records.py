"""What counts as a source record, wherever it comes from."""

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from streamproc import jsontext
from streamproc.errors import RecordError
from streamproc.jsontext import JsonObject

MAX_RECORD_BYTES = 1 << 20
MAX_NESTING = 64
_BYTES_PER_VALUE = 64


def memory_of(record: JsonObject) -> int:
    """Estimates the bytes that a record takes in memory, where a small value takes far more than its text."""
    text = jsontext.to_bytes(record)
    return len(text) + _BYTES_PER_VALUE * text.count(b",")


def too_large() -> RecordError:
    return RecordError("too_large", "the record is larger than 1 MiB")


def too_deep() -> RecordError:
    return RecordError("too_deep", f"the record is nested deeper than {MAX_NESTING} levels")


def decode_text(raw: bytes) -> str:
    if len(raw) > MAX_RECORD_BYTES:
        raise too_large()
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise RecordError("invalid_encoding", f"the record is not UTF-8 (byte {error.start})") from None


def checked_record(record: Mapping[str, Any], *, is_table_row: bool = False) -> JsonObject:
    """As if it had come as text. A Decimal is a number in a table's row. Elsewhere it is text, as in cached prompts."""
    # A row of pandas or sqlite3 has keys without being a Mapping. A whole frame has them too.
    if not isinstance(record, Mapping) and (not hasattr(record, "keys") or hasattr(type(record), "columns")):
        raise RecordError(
            "not_an_object", f"a record is a mapping, such as a dict, and this is {type(record).__name__}"
        )
    try:
        raw = jsontext.to_bytes(_plain(dict(record), is_table_row))
    except RecursionError:
        raise too_deep() from None
    return parse_record(decode_text(raw))


def _plain(value: Any, is_table_row: bool) -> Any:
    """What data frames and Parquet hold, in JSON's types."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {jsontext.as_text(_plain(key, is_table_row)): _plain(value[key], is_table_row) for key in value}
    is_numpy = type(value).__module__ == "numpy"  # by name, as pandas below: neither need be imported
    if isinstance(value, list | tuple) or (is_numpy and type(value).__name__ == "ndarray"):
        return [_plain(item, is_table_row) for item in value]
    if type(value).__name__ in ("NAType", "NaTType") or (is_numpy and str(value) == "NaT"):
        return None
    if is_numpy and value.dtype.kind in "biuf":
        return float(str(value)) if value.dtype.kind == "f" else value.item()  # a float32's 19.99 stays 19.99
    if isinstance(value, Decimal) and is_table_row:
        return _number(value)
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _number(exact: Decimal) -> int | float | str | None:
    if not exact.is_finite():
        return None
    if exact == exact.to_integral_value():
        return int(exact)
    return float(exact) if Decimal(str(float(exact))) == exact else str(exact)


def parse_record(text: str) -> JsonObject:
    try:
        record = jsontext.DECODER.decode(text)
    except RecursionError:
        raise too_deep() from None
    except json.JSONDecodeError as error:
        raise RecordError("invalid_json", f"the record is not JSON: {error.msg} (character {error.pos})") from None
    except ValueError:
        raise RecordError("invalid_json", "the record holds a number with too many digits") from None
    if not isinstance(record, dict):
        raise RecordError("not_an_object", "the record is JSON, but not an object")
    if text.count("{") + text.count("[") > MAX_NESTING and jsontext.nests_deeper_than(record, MAX_NESTING):
        raise too_deep()
    return record
