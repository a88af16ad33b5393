"""Small files that unfold to far more than a record may hold. Each function writes one to the path that it is given."""

import gzip
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

MIB = 1 << 20
_PARQUET = {"compression": "zstd", "store_schema": False, "write_statistics": False}
_SHEET_NAMESPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"


def _repeated(text, times):
    return pa.DictionaryArray.from_arrays(pa.array([0] * times, pa.int32()), pa.array([text]))


def _write_parquet(path, column, **options):
    pq.write_table(pa.table({"t": column}), path, dictionary_pagesize_limit=1 << 30, **_PARQUET | options)


def parquet_of_one_repeated_cell(path):
    _write_parquet(path, _repeated("a" * (6 * MIB), 2000))


def parquet_whose_repeated_cells_come_late(path):
    places = pa.array([None] * 300 + [0] * 400, pa.int32())
    _write_parquet(path, pa.DictionaryArray.from_arrays(places, pa.array(["a" * (6 * MIB)])))


def parquet_with_a_list_of_repeated_texts(path):
    """All items are in the last row, so the rows' average size gives nothing away."""
    _write_parquet(path, pa.ListArray.from_arrays([0] * 20 + [30_000], _repeated("a" * 100_000, 30_000)))


def parquet_with_a_repeated_field(path):
    _write_parquet(path, pa.StructArray.from_arrays([_repeated("a" * (6 * MIB), 500)], ["text"]))


def parquet_without_a_dictionary(path):
    cells = pa.chunked_array([pa.array(["a" * (6 * MIB)])] * 60)
    _write_parquet(path, cells, use_dictionary=False)


def parquet_of_texts_that_repeat_the_one_before(path):
    cells = pa.chunked_array([pa.array(["a" * (6 * MIB)])] * 200)
    _write_parquet(path, cells, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY", data_page_size=1 << 30)


def parquet_with_a_list_of_many_numbers(path):
    count = 50_000_000
    _write_parquet(path, pa.ListArray.from_arrays([0, count], pa.repeat(pa.scalar(1, pa.int8()), count)))


def _write_gzip(path, start, block, times, end):
    path.write_bytes(gzip.compress(start) + gzip.compress(block) * times + gzip.compress(end))


def json_with_one_long_text(path):
    _write_gzip(path, b'[{"t":"', b"a" * MIB, 2000, b'"}]')


def json_with_one_long_list(path):
    _write_gzip(path, b'[{"t":[', b"0," * MIB, 1000, b"0]}]")


def json_object_with_one_long_list(path):
    _write_gzip(path, b'{"t":[', b"0," * MIB, 1000, b"0]}")


def json_lines_with_one_long_line(path):
    _write_gzip(path, b'{"t":"', b"a" * MIB, 1000, b'"}\n')


def csv_with_one_long_line(path):
    _write_gzip(path, b"t\n", b"a" * MIB, 2000, b"\n")


def csv_of_long_cells(path):
    _write_gzip(path, b"t,u\n", b"a" * (15 * MIB) + b",b\n", 45, b"")


def csv_with_one_row_of_many_lines(path):
    _write_gzip(path, b"t,u\n", b'"' + b"ab\n" * (MIB // 3) + b'",', 2000, b"c\n")


def _write_workbook(path, rows, shared_text=""):
    """openpyxl would cut a long text, so the parts are replaced in a workbook that it has written."""
    book = openpyxl.Workbook()
    book.active.append(["t"])
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts["xl/sharedStrings.xml"] = (
        f'<sst xmlns="{_SHEET_NAMESPACE}"><si><t>t</t></si><si><t>{shared_text}</t></si></sst>'
    )
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    declared = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace(b"</Types>", declared.encode())
    header = '<row r="1"><c r="A1" t="s"><v>0</v></c></row>'
    sheet = f'<worksheet xmlns="{_SHEET_NAMESPACE}"><sheetData>{header}{rows}</sheetData></worksheet>'
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (parts | {"xl/worksheets/sheet1.xml": sheet}).items():
            archive.writestr(name, content)


def workbook_with_one_shared_text(path):
    _write_workbook(path, ("<row>" + '<c t="s"><v>1</v></c>' * 500 + "</row>") * 100, "a" * (6 * MIB))


def broken_workbook_with_a_far_cell(path, row=6000):
    """openpyxl finds no such style, so the workbook is left to the library that holds a sheet's whole rectangle."""
    _write_workbook(path, f'<row r="{row}"><c r="XFD{row}" s="999"><v>1</v></c></row>')


def broken_workbook_with_the_last_cell(path):
    broken_workbook_with_a_far_cell(path, row=1 << 20)
