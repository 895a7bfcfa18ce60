"""Compressed files, Parquet, and columns that hold something else than they seem to."""

import gzip
import io
import sys

import pandas as pd
import pytest
import workspaces as w
from readers.reading import labels, outputs, read, refusal

import evalkit
from evalkit._readers import limits

ROWS = [{"id": "007", "output": "é"}, {"id": "b", "output": None}]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("o.csv.gz", "id,output\n007,é\n"),
        ("o.JSONL.GZ", '{"id": "007", "output": "é"}'),
        ("o", "id;output\n007;é"),
    ],
)
def test_gzip_is_read_as_the_file_inside(save, name, text):
    assert outputs(save(gzip.compress(text.encode()), name)) == {"007": "é"}


def test_gzip_is_limited_by_what_it_unpacks_to_and_must_be_whole(save, monkeypatch):
    data = gzip.compress(b"id,output\n" + b"a,x\n" * limits.MIB)
    assert "may be cut off" in refusal(outputs, save(data[:-5], "o.csv.gz"))
    monkeypatch.setattr(limits, "FILE_BYTES", 2 * limits.MIB)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert "once unpacked, is over the limit of 2 MiB" in refusal(outputs, "-")


def test_parquet_keeps_ids_gaps_and_the_numbers_in_a_transcript(tmp_path):
    pytest.importorskip("pyarrow")
    path = tmp_path / "o.parquet"
    calls = [{"name": "refund", "args": {"order": 7}}, {"name": "ls", "args": {"order": None}}]
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "tool_calls": calls}]
    pd.DataFrame(ROWS).assign(transcript=[turns, None], picture=b"\0").set_index("id").to_parquet(path)
    assert outputs(path) == {"007": "é", "b": None}
    first, second = read("outputs", path).transcripts("transcript")
    assert (first[1].tool_calls[0].arguments, second) == ('{"order": 7}', ())
    path.write_bytes(path.read_bytes()[:-20])
    assert "is damaged or is not a Parquet file" in refusal(outputs, path)


def test_without_pyarrow_the_message_says_how_to_get_it(save, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert "pip install pyarrow" in refusal(outputs, save(b"PAR1", "o.parquet"))


@pytest.mark.parametrize("twin", ["billing  desk", "BILLING\u00a0DESK"])
def test_one_family_in_two_spellings_is_refused(root, twin):
    rows = [{"id": name, "expected": "x", "family": name} for name in ("Billing desk", "other", twin)]
    w.write_suite(root)
    assert 'differs from "Billing desk" in row 1' in refusal(evalkit.publish, "q", rows, workspace=root)
    assert "row 3: family" in refusal(w.study, root, rows=rows, labelled=False)


def test_argillas_lists_of_users_are_named_as_lists():
    row = {"id": "a", "annotator": ["u1", "u2"], "label": ["yes", "no"]}
    assert "is a list, not one name. Give each name a row" in refusal(labels, [row])
