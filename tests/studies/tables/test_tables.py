import io
import math

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inference.errors import InputError
from studies.tables import read, sheets
from studies.tables.read import HeaderNotFoundError, read_table
from studies.tables.write import write_csv, write_xlsx
from tests.support.workbooks import make_workbook

COLUMNS = {"case": ["patient id"], "value": ["suv"], "note": []}


def read_case_table(source):
    return read_table(source, COLUMNS, required=["case", "value"])


def parse_cells(*cells, separator=";"):
    rows = [f'A{separator}"{cell}"' for cell in cells]
    return read_case_table("\n".join([f"case{separator}value", *rows])).parse_column("value")


@pytest.mark.parametrize(
    "text",
    [
        "case,value\nA,1.5\nB,-2\n",
        "\ufeffCASE;Value\r\nA;1,5\r\nB;−2\r\n;;\r\n",
        "Lesions, May 2024\n\nPatient_ID\tSUV (g/mL)\tother\n A \t1.5\tx\n\nB\t-2",
        "sep=;\rvalue;case;\r1.5;A;\r-2e0;B;\r",
        'case, value\n"A", "1,5"\ncase, value\nB, -2\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    table = read_case_table(text.encode())
    assert table.columns["case"] == ["A", "B"]
    assert table.parse_column("value") == [1.5, -2]


def test_the_table_is_found_on_a_later_sheet_below_a_title():
    rows = [[], [None, "Case", "SUV"], [None, 7.0, 1.5], [], [None, "B", "2"]]
    table = read_case_table(make_workbook(Notes=[["Read me"]], Data=[["My study"], *rows]))
    assert list(table.iter_records()) == [
        (4, {"case": "7", "value": "1.5"}),
        (6, {"case": "B", "value": "2"}),
    ]


def test_a_table_spread_over_sheets_is_refused_and_not_read_in_part():
    sheet = (["case", "value"], [["A", 1]])
    with pytest.raises(InputError, match="“R1”, “R2”"):
        read_case_table(write_xlsx({"R1": sheet, "R2": sheet}))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"", "empty"),
        (b"case,value\n", "no rows"),
        (b'case,value,note\nA,1,"open\nB,2,\n', "Near row 2, a quotation mark"),
        (b"case,value\nA,1,5\n", "Row 2 has more cells"),
        (b"case,value,value\nA,1,5\n", "could each be the value"),
        ("case,value\nJosé,1\n".encode("cp1252"), "UTF-8 text .see line 2"),
        (b"PK\x03\x04 cut short", "not a readable .xlsx"),
    ],
)
def test_an_unusable_table_is_refused_with_its_cause(source, cause):
    with pytest.raises(InputError, match=cause):
        read_case_table(source)


def test_a_missing_column_is_named():
    with pytest.raises(HeaderNotFoundError, match="lacks “value”"):
        read_case_table("case,height\nA,1\n")


def test_tables_past_the_limits_are_refused(monkeypatch):
    monkeypatch.setattr(read, "MAX_ROWS", 3)
    with pytest.raises(InputError, match="more than 3 rows"):
        read_case_table("case,value\n" + "A,1\n" * 5)
    monkeypatch.setattr(sheets, "MAX_BYTES", 5)
    with pytest.raises(InputError, match="larger than"):
        read_case_table("case,value\nA,1\n")


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        (["8,257", "3,919"], ";", [8.257, 3.919]),
        (["8.257", "3.919"], ";", [8.257, 3.919]),
        (["8,257", "0,947"], ",", [8.257, 0.947]),
        (["1.234,5", "2.000", "12"], ";", [1234.5, 2000, 12]),
        (["８．２５７", "0.5"], ",", [8.257, 0.5]),
        (["1,234.5", "2,000"], ",", [1234.5, 2000]),
        (["1\u202f234,5", "１２"], ";", [1234.5, 12]),
    ],
)
def test_the_column_decides_what_a_comma_means(cells, separator, values):
    assert parse_cells(*cells, separator=separator) == values


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (["1,234", "987"], ","),
        (["1,234", "987"], ";"),
        (["1.234", "987"], ";"),
        (["8.257", "3,9"], ";"),
        (["1.5", "2,5"], ";"),
        (["inf"], ","),
        (["1e999"], ","),
        (["#DIV/0!"], ","),
        (["about 4"], ","),
    ],
)
def test_an_unclear_number_is_refused_with_its_row(cells, separator):
    with pytest.raises(InputError, match=r"Row \d: the value"):
        parse_cells(*cells, separator=separator)


def test_missing_value_words_parse_as_nan():
    assert all(math.isnan(value) for value in parse_cells("", "NA", "n/a", "#N/A"))


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_written_numbers_read_back_exactly(values):
    written = write_csv(["case", "value"], [["A", value] for value in values])
    assert read_case_table(written).parse_column("value") == values


@pytest.mark.parametrize("note", ["=1+1", "+1", "-1", "@SUM(A1)", "{=A1}", "https://a.example"])
def test_text_stays_text_in_a_spreadsheet(note):
    header, rows = ["case", "value", "note"], [["A", -1, note]]
    cell = openpyxl.load_workbook(io.BytesIO(write_xlsx({"S": (header, rows)}))).active["C2"]
    assert (cell.data_type, cell.value, cell.hyperlink) == ("s", note, None)
    written = write_csv(header, rows)
    assert written.decode().splitlines()[1].removeprefix("A,-1,")[0] not in "=+-@"
    assert read_case_table(written).columns["note"] == [note]


def test_a_workbook_keeps_digits_as_text_and_a_header_without_rows_and_cuts_no_cell_short():
    book = openpyxl.load_workbook(
        io.BytesIO(write_xlsx({"A": (["a"], [["007"]]), "B": (["b"], [])}))
    )
    assert [list(sheet.values) for sheet in book] == [[("a",), ("007",)], [("b",)]]
    with pytest.raises(InputError, match=r"use CSV.*32,767"):
        write_xlsx({"A": (["a"], [["x" * 40_000]])})


def test_a_number_keeps_the_leading_zeros_that_the_sheet_shows():
    book = openpyxl.Workbook()
    for row in (["case", "value"], [417, 2.5], [417, 3]):
        book.active.append(row)
    book.active["A2"].number_format = book.active["B2"].number_format = "00000"
    book.save(file := io.BytesIO())
    assert read_case_table(file.getvalue()).columns == {
        "case": ["00417", "417"],
        "value": ["2.5", "3"],
    }


@pytest.mark.parametrize("unit", ["(cm)", "[voxels]", "(in pixels)"])
def test_a_position_in_another_unit_is_not_taken_for_millimetres(unit):
    columns = {"x_mm": ["x"]}
    assert read_table("X (LPS mm)\n1", columns, required=columns).parse_column("x_mm") == [1]
    with pytest.raises(InputError, match="must be in millimetres"):
        read_table(f"X {unit}\n1", columns, required=columns)
