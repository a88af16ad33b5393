"""Shows openpyxl a workbook in the one form that it reads."""

import io
import zipfile
from typing import IO, Any
from xml.etree.ElementTree import Element, SubElement, tostring

from defusedxml.ElementTree import fromstring
from openpyxl.xml.constants import ARC_STYLE, ARC_WORKBOOK, REL_NS, SHEET_MAIN_NS

_STRICT_NAMESPACES = {
    b"http://purl.oclc.org/ooxml/spreadsheetml/main": SHEET_MAIN_NS.encode(),
    b"http://purl.oclc.org/ooxml/officeDocument/relationships": REL_NS.encode(),
}
_BYTES_WITH_NAMESPACES = 1 << 20


class PlainArchive(zipfile.ZipFile):
    """Strict Open XML gets the usual namespaces, and the styles and the workbook lose what no value depends on."""

    def open(self, name: str | zipfile.ZipInfo, *args: Any, **options: Any) -> IO[bytes]:
        part = super().open(name, *args, **options)
        if name == ARC_STYLE:
            with part:
                return io.BytesIO(_number_formats_only(part.read()))
        if name == ARC_WORKBOOK:
            with part:
                return io.BytesIO(_sheets_and_calendar_only(part.read()))
        start = part.read(_BYTES_WITH_NAMESPACES)
        for strict, usual in _STRICT_NAMESPACES.items():
            start = start.replace(strict, usual)
        return io.BufferedReader(_Joined(start, part))


class _Joined(io.RawIOBase):
    def __init__(self, start: bytes, rest: IO[bytes]) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._start.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(block)] = block
        return len(block)

    def close(self) -> None:
        self._rest.close()
        super().close()


def _sheets_and_calendar_only(workbook: bytes) -> bytes:
    given, kept = fromstring(workbook), Element("workbook", xmlns=SHEET_MAIN_NS)
    calendars = (one.get("date1904") for one in given.iterfind("{*}workbookPr"))
    SubElement(kept, "workbookPr", date1904=next(filter(None, calendars), "0"))
    sheets = SubElement(kept, "sheets")
    for number, one in enumerate(given.iterfind("{*}sheets/{*}sheet"), 1):
        link = {f"{{{REL_NS}}}id": value for name, value in one.items() if name.endswith("}id")}
        name, state = one.get("name", ""), one.get("state", "visible")
        SubElement(sheets, "sheet", link, name=name, sheetId=str(number), state=state)
    return tostring(kept)


def _number_formats_only(styles: bytes) -> bytes:
    """openpyxl refuses a whole workbook for one font, fill or border that breaks the standard."""
    given, kept = fromstring(styles), Element("styleSheet", xmlns=SHEET_MAIN_NS)
    formats, cell_styles = SubElement(kept, "numFmts"), SubElement(kept, "cellXfs")
    for one in given.iterfind("{*}numFmts/{*}numFmt"):
        SubElement(formats, "numFmt", numFmtId=one.get("numFmtId", "0"), formatCode=one.get("formatCode", "General"))
    for one in given.iterfind("{*}cellXfs/{*}xf"):
        SubElement(cell_styles, "xf", numFmtId=one.get("numFmtId", "0"))
    return tostring(kept)
