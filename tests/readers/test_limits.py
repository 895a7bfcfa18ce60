import io
import json
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import pytest
from readers.reading import outputs, refusal

from evalkit._readers import json_rows, json_size, limits


def peak_and_refusal(path):
    tracemalloc.start()
    try:
        message = refusal(outputs, path)
        return tracemalloc.get_traced_memory()[1], message
    finally:
        tracemalloc.stop()


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.csv").open("wb") as sparse:
        sparse.truncate(limits.FILE_BYTES + 1)
    peak, message = peak_and_refusal(tmp_path / "big.csv")
    assert message.startswith("big.csv is over the limit of 1,024 MiB")
    assert peak < limits.MIB


def test_a_zip_bomb_is_refused_unopened(tmp_path):
    import evalkit._readers.excel  # noqa: F401  (Importing openpyxl is not what is measured.)

    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(20 * limits.MIB))
    peak, message = peak_and_refusal(tmp_path / "bomb.xlsx")
    assert "unpacks to 20 MiB" in message
    assert peak < 5 * limits.MIB


def test_a_pipe_is_not_read_far_past_the_limit(monkeypatch):
    pipe = io.BytesIO(b"x" * 9 * limits.MIB)
    monkeypatch.setattr(limits, "FILE_BYTES", 2 * limits.MIB)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(pipe))
    assert "standard input is over the limit of 2 MiB" in refusal(outputs, "-")
    assert pipe.tell() == 3 * limits.MIB


@pytest.mark.parametrize("layout", ["id,output\n" + "a,{}\n" * 3, '{{"id": "a", "output": "{}"}}\n' * 3])
@pytest.mark.parametrize(
    ("limit", "cause"), [("ROWS", "limit of 2 rows"), ("CELL_CHARACTERS", "limit of 2 characters")]
)
def test_rows_and_cells_are_limited(save, monkeypatch, layout, limit, cause):
    monkeypatch.setattr(limits, limit, 2)
    assert cause in refusal(
        outputs, save(layout.replace("a,", "{},").replace('"a"', '"{}"').format(1, "x", 2, "xyz", 3, ""))
    )


def test_columns_are_limited(save):
    assert "limit of 100,000 columns" in refusal(outputs, save("id,output" + "," * 100_000 + "\na,x\n"))


def test_a_value_that_holds_itself_is_refused():
    endless = []
    endless.append(endless)
    assert "nested over the limit of 200" in refusal(outputs, [{"id": "a", "output": endless}])


def test_the_manual_states_the_limits():
    manual = (Path(__file__).parents[2] / "docs" / "inputs.md").read_text(encoding="utf-8")
    sizes = [limits.FILE_BYTES, limits.TOML_BYTES, limits.SMALL_ARCHIVE_BYTES]
    stated = [f"{size // limits.MIB:,} MiB" for size in sizes]
    stated += [
        f"{limits.ROWS:,}",
        f"{limits.COLUMNS:,}",
        f"{limits.CELL_CHARACTERS:,}",
        f"{limits.NESTING} levels",
    ]
    assert [figure for figure in stated if figure not in manual] == []


def test_reading_a_csv_file_imports_nothing_heavy(save):
    script = (
        "import sys; from evalkit._readers import Role, read_table;"
        "read_table(sys.argv[1], role=Role.CASES, required=['case_id']);"
        "print({'pandas', 'numpy', 'openpyxl', 'inspect_ai'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, save("id\na\n")], text=True) == "set()\n"


def layouts(count):
    rows = [{"id": str(n), "output": '\\"},{,\\', "steps": [{"a": n}, {"b": [1, 2]}]} for n in range(count)]
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    by_column = {name: {n: row[name] for n, row in enumerate(rows)} for name in rows[0]}
    return [lines, lines.encode("utf-16"), *map(json.dumps, [rows, {"n": 1, "rows": rows}, by_column])]


@pytest.mark.parametrize("block", [7, limits.MIB])
@pytest.mark.parametrize("layout", range(5))
def test_json_over_the_row_limit_is_refused_unparsed(save, monkeypatch, layout, block):
    monkeypatch.setattr(limits, "ROWS", 10)
    monkeypatch.setattr(json_size, "_BLOCK", block)
    assert len(outputs(save(layouts(10)[layout], "o.json"))) == 10
    monkeypatch.delattr(json_rows, "parse_rows")
    assert "over the limit of 10 rows" in refusal(outputs, save(layouts(11)[layout], "o.json"))
