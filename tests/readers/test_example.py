"""The worked example's tables, as pandas and spreadsheets would save them."""

import csv
from pathlib import Path

import pandas as pd
import pytest
from readers.reading import read

SAVED_AS = {
    "excel.csv": lambda frame, path: frame.to_csv(
        path, index=False, sep=";", encoding="cp1252", lineterminator="\r\n"
    ),
    "unicode.txt": lambda frame, path: frame.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "quoted.csv": lambda frame, path: frame.to_csv(path, quoting=csv.QUOTE_ALL, encoding="utf-8-sig"),
    "lines.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "columns.json": lambda frame, path: frame.to_json(path, indent=2),
    "offset.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
}


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize(
    ("name", "role"), [("cases", "cases"), ("candidate", "outputs"), ("verdicts", "verdicts")]
)
def test_the_examples_files_read_alike_however_they_are_saved(tmp_path, name, role, saved):
    frame = pd.read_csv(
        Path(__file__).parents[2] / "example" / f"{name}.csv", dtype=str, keep_default_na=False
    )
    SAVED_AS[saved](frame, tmp_path / saved)
    table = read(role, tmp_path / saved)
    assert len(table.names) > 1
    assert {column: table.texts(column) for column in table.names} == frame[[*table.names]].to_dict("list")
