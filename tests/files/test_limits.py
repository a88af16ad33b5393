"""Files that are past a limit are refused with a clear message, within a cap on memory."""

import json

import pytest

from tests.files import bombs
from tests.support.limits import run_within

MEGABYTES = 1200


@pytest.mark.parametrize(
    ("name", "write", "rows"),
    [
        ("in.parquet", bombs.parquet_of_one_repeated_cell, 2000),
        ("in.parquet", bombs.parquet_with_a_list_of_repeated_texts, 1),
        ("in.parquet", bombs.parquet_with_a_repeated_field, 500),
        ("in.parquet", bombs.parquet_of_texts_that_repeat_the_one_before, 200),
        ("in.parquet", bombs.parquet_whose_repeated_cells_come_late, 400),
        ("in.csv.gz", bombs.csv_of_long_cells, 45),
        ("in.xlsx", bombs.workbook_with_one_shared_text, 100),
    ],
)
def test_rows_that_are_too_large_fail_by_themselves(project, provider, name, write, rows):
    project.configure(provider)
    write(project.folder / name)
    code, printed = run_within(MEGABYTES, project, name)
    assert code == 1, printed
    failed = map(json.loads, (project.folder / "out.jsonl.failed.jsonl").read_text().splitlines())
    assert [row["error"] for row in failed] == ["too_large"] * rows


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("in.parquet", bombs.parquet_without_a_dictionary, "row group 1 is too large: it unpacks to 360 MiB"),
        ("in.parquet", bombs.parquet_with_a_list_of_many_numbers, "row group 1 is too large"),
        ("in.json.gz", bombs.json_with_one_long_text, "line 1: a record is too large: it has a text of more than 64"),
        ("in.json.gz", bombs.json_with_one_long_list, "it has more than 1,100,000 keys, values and brackets"),
        ("in.json.gz", bombs.json_object_with_one_long_list, "it has more than 1,100,000 keys, values and brackets"),
        ("in.jsonl.gz", bombs.json_lines_with_one_long_line, "line 1: a record is too large: it has a line of more"),
        ("in.csv.gz", bombs.csv_with_one_long_line, "line 2: the line is too large"),
        ("in.csv.gz", bombs.csv_with_one_row_of_many_lines, "line 2: the row is too large"),
        ("in.xlsx", bombs.broken_workbook_with_a_far_cell, "a sheet is too large to unfold in memory"),
        ("in.xlsx", bombs.broken_workbook_with_the_last_cell, "a sheet is too large to unfold in memory"),
    ],
)
def test_a_file_that_cannot_be_read_safely_is_refused(project, provider, name, write, message):
    project.configure(provider)
    write(project.folder / name)
    code, printed = run_within(MEGABYTES, project, name)
    assert (code, provider.calls) == (2, []), printed
    assert message in " ".join(printed.split())


def test_too_many_columns_are_refused_in_one_message(project, provider):
    project.configure(provider)
    (project.folder / "in.csv").write_text(",".join(["name"] * 16_000) + "\n" + ",".join(["x"] * 16_000) + "\n")
    code, printed = run_within(MEGABYTES, project, "in.csv")
    assert (code, len(printed.splitlines())) == (2, 1), printed
    assert "in.csv, line 1: there are more than 10,000 columns" in printed


def test_many_columns_of_one_name_get_one_warning(records, caplog):
    [record] = records("in.csv", ",".join(["name"] * 10_000) + "\n" + ",".join(["x"] * 10_000) + "\n")
    assert list(record) == ["name", *(f"name_{number}" for number in range(2, 10_001))]
    [warning] = caplog.messages
    assert warning.endswith("Column 6 is read as 'name_6'. 9,994 more are renamed in the same way")
