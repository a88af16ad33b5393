import datetime
import zipfile

import openpyxl
import pytest

from streamproc import ConfigError


@pytest.fixture
def book():
    return openpyxl.Workbook()


@pytest.fixture
def read(book, records, tmp_path):
    def read(edit=lambda xml: xml):
        book.save(tmp_path / "saved")
        with zipfile.ZipFile(tmp_path / "saved") as saved, zipfile.ZipFile(tmp_path / "in.xlsx", "w") as edited:
            for name in saved.namelist():
                content = saved.read(name)
                edited.writestr(name, edit(content) if "sheet1" in name else content, zipfile.ZIP_DEFLATED)
        return records("in.xlsx")

    return read


def fill(sheet, *rows):
    for row in rows:
        sheet.append(row)
    return sheet


@pytest.mark.parametrize(
    ("stored", "number_format", "value"),
    [
        ("007", "General", "007"),
        ("a_x000D_b", "General", "a\rb"),
        (1067, "00000", "01067"),
        (1234567, "00000", "1234567"),
        (1234, r"000\-0000", "000-1234"),
        (171, '"0"#', "0171"),
        (12.0, "0.00", 12),
        (1.1 * 3, "General", 3.3),
        (4006381333931, "0", 4006381333931),
        (0.19, "0%", "19%"),
        (True, "General", True),
        (datetime.datetime(2026, 10, 3), "dd.mm.yyyy", "2026-10-03"),
        (datetime.datetime(2026, 10, 3, 8, 30), "m/d/yy h:mm", "2026-10-03T08:30:00"),
        (datetime.time(8, 30), "h:mm", "08:30:00"),
        (datetime.timedelta(hours=36), "[h]:mm", "36:00:00"),
    ],
)
def test_a_cell_is_read_as_it_was_meant(book, read, stored, number_format, value):
    fill(book.active, ["a"], [stored])["A2"].number_format = number_format
    assert repr(read()) == repr([{"a": value}])


def test_a_merged_title_and_empty_rows_and_columns_are_skipped(book, read):
    fill(book.active, [None, "Products"], [None, "a", None, "b"], [], [None, 1, None, 2], [None, 3]).merge_cells(
        "B1:D1"
    )
    assert read() == [{"a": 1, "b": 2}, {"a": 3, "b": ""}]


def test_a_wrongly_stated_size_loses_no_rows(book, read):
    fill(book.active, ["a", "b"], [1, 2])
    assert read(lambda xml: xml.replace(b"A1:B2", b"A1:A1")) == [{"a": 1, "b": 2}]


def test_a_formula_gives_its_stored_value_and_fails_its_row_without_one(book, read):
    fill(book.active, ["a", "b"], [1, "=1+1"], [2, "=2+2"], [3, "=T(0)"], [4])["B5"].number_format = "0.0"

    def calculate_two(xml):
        return xml.replace(b"<f>1+1</f>", b"<f>1+1</f><v>2</v>").replace(b'r="B4"', b'r="B4" t="str"')

    assert read(calculate_two) == [{"a": 1, "b": 2}, (3, "invalid_row"), {"a": 3, "b": ""}, {"a": 4, "b": ""}]


def test_notes_and_empty_or_hidden_sheets_are_passed_over(book, read, caplog):
    fill(book.create_sheet("Notes"), ["Prices are net."])
    fill(book.create_sheet("Old"), ["a", "b"], [0, 0]).sheet_state = "hidden"
    fill(book.create_sheet("New"), ["a", "b"], [1, 2])
    assert read() == [{"a": 1, "b": 2}]
    assert "the sheet 'New' is read. Skipped as notes: 'Notes'" in caplog.text


def test_two_tables_are_refused_by_name(book, read):
    for title in ("Cats", "Dogs"):
        fill(book.create_sheet(title), ["a", "b"], [1, 2])
    with pytest.raises(ConfigError, match=r"several sheets hold data \('Cats', 'Dogs'\)"):
        read()


def test_a_zip_bomb_is_refused(read):
    with pytest.raises(ConfigError, match="unpacks to 40 MiB"):
        read(lambda xml: xml + b" " * (40 << 20))


def test_a_sheet_that_is_cut_off_is_refused(book, read):
    fill(book.active, ["a"], [1])
    with pytest.raises(ConfigError, match="not a readable workbook"):
        read(lambda xml: xml[: xml.index(b"</sheetData>")])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("in.XLS", b"", r"\.xls files are not supported"),
        ("in.xlsx", b"\xd0\xcf\x11\xe0", r"an old \.xls workbook, or one with a password"),
        ("in.xlsx", b"a,b\n", "not a readable workbook"),
    ],
)
def test_what_is_no_workbook_is_named(records, name, content, message):
    with pytest.raises(ConfigError, match=message):
        records(name, content)
