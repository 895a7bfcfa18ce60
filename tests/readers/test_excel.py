import datetime
import zipfile

import pytest
from openpyxl import Workbook
from readers.reading import labels, outputs, read, refusal


@pytest.fixture
def workbook(tmp_path):
    def write(*sheets, formats=(), merged=()):
        book = Workbook()
        for rows in sheets:
            sheet = book.create_sheet()
            for row in rows:
                sheet.append(row)
        for cell, number_format in formats:
            sheet[cell].number_format = number_format
        for cells in merged:
            sheet.merge_cells(cells)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write


def rewrite_sheet(path, old, new):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name).replace(old, new) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_the_sheet_with_the_columns_is_read_below_its_title(workbook):
    rows = [
        ["Round 1"],
        [],
        ["Task ID", "Annotator", "Label"],
        [7, "a", True],
        [],
        ["007", "b", 0.0, "a note"],
    ]
    path = workbook([["How to label"]], rows)
    assert labels(path) == [("7", "a", True, None), ("007", "b", False, None)]
    assert read("labels", path).where(1) == "book.xlsx, row 6"


def test_cells_read_as_excel_shows_them(workbook):
    cells = [7, None, 0.1 + 0.2, datetime.date(2024, 1, 2), " a_x000D_\nb"]
    path = workbook([["id", "output"], *enumerate(cells)], formats=[("B2", "000")])
    assert [*outputs(path).values()] == ["007", "", "0.3", "2024-01-02", " a\r\nb"]


def test_a_formula_gives_its_saved_result_and_is_never_an_empty_answer(workbook):
    path = workbook([["id", "output"], ["a", "x"], ["b", "=1+1"], ["c", "y"]])
    assert "row 3: output is a formula with no saved result" in refusal(outputs, path)
    rewrite_sheet(path, b"</f><v />", b"</f><v>2</v>")
    assert outputs(path) == {"a": "x", "b": "2", "c": "y"}


def test_rows_beyond_the_declared_size_are_not_lost(workbook):
    path = rewrite_sheet(workbook([["id", "output"], ["a", "x"], ["b", "y"]]), b"A1:B3", b"A1:B2")
    assert outputs(path) == {"a": "x", "b": "y"}


def test_two_sheets_of_labels_are_not_taken_for_one(workbook):
    rows = [["id", "annotator", "label"], ["a", "x", "pass"]]
    assert '"Sheet1" and "Sheet2" could both be the table' in refusal(labels, workbook(rows, rows))


def test_a_damaged_workbook_is_refused(workbook, save):
    cut = workbook([["id", "output"], ["a", "x"]]).read_bytes()[:-100]
    assert "is damaged or is not an Excel workbook" in refusal(outputs, save(cut, "cut.xlsx"))


def test_a_cell_merged_over_rows_belongs_to_each(workbook):
    rows = [["Cases"], ["id", "input", "expected"], ["a", "1", "yes"], ["b", "2"], ["c", "3"], ["d", "4"], []]
    table = read("cases", workbook(rows, merged=["A1:C1", "C3:C5", "A6:A7"]))
    assert (table.ids("case_id"), table.texts("expected")) == ([*"abcd"], ["yes", "yes", "yes", ""])
    assert table.corrected
    assert not read("cases", workbook(rows, merged=["A1:C1"])).corrected
    across = read("cases", workbook(rows, merged=["B4:C4"]))
    assert "row 4: expected is merged with the cell to its left" in refusal(across.texts, "expected")


def test_a_row_of_totals_is_refused(workbook):
    rows = [["id", "input", "points"], ["a", "x", 1], ["b", "y", 2], ["Total", None, 3]]
    assert "row 4: the last row looks like a row of totals" in refusal(read, "items", workbook(rows))


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("x" * 40_000 + "secret", "exactly 32,767 characters"),
        ("🙂" * 16_383 + "x", "exactly 32,767 characters"),
        ("#NAME?", "a spreadsheet's error"),
        ("#VALUE!", "a spreadsheet's error"),
    ],
    ids=["cut", "emoji", "name", "value"],
)
def test_an_output_that_a_spreadsheet_damaged_is_not_the_agents(workbook, output, cause):
    said = refusal(outputs, workbook([["id", "output"], ["a", "x" * 32_766], ["b", output]]))
    assert said.startswith("book.xlsx, row 3: output")
    assert cause in said
    assert outputs([{"id": "b", "output": output}]) == {"b": output}


@pytest.mark.parametrize("output", ["x" * 32_767, "#NAME?"], ids=["cut", "name"])
def test_the_damage_is_known_in_a_csv_file_saved_from_the_sheet(save, output):
    assert "row 3: output" in refusal(outputs, save(f"id,output\na,#N/A\nb,{output}\n"))
