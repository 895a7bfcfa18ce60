import csv
import io
import json

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from readers.reading import outputs, read

from evalkit._readers.files import decode
from evalkit._values.errors import BadInputError
from evalkit._values.item_view import Message, ToolCall

AWKWARD = st.lists(st.sampled_from([*',;|\t"\n\r \\é\0\u2028', "id", "output", "007"]), max_size=8).map(
    "".join
)
TEXT = st.text(max_size=20) | AWKWARD
TABLES = st.dictionaries(st.integers(0, 999).map("{:03}".format), TEXT, min_size=1, max_size=6)
WINDOWS = bytes(range(32, 256)).decode("cp1252", errors="ignore")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "table"


@given(TEXT.map("id,output\n1,{}".format), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
@example("Ã© Ã¨ ÃÂÃÂ", "utf-8")
@example("# coding: cp1252 é", "utf-8")
@example("\x01\x02\x1b[0m±§¶©", "utf-8")
@example("+/v8 é", "utf-8")
def test_unicode_is_never_misread(text, encoding):
    assert decode(text.encode(encoding), "f") == text


@given(st.text(WINDOWS, max_size=10))
@example("ÅÄÖ ß")
@example("it’s €5")
def test_short_windows_text_is_read_right(text):
    text = f"id,output\n1,{text} é\n"
    assume(text.encode("cp1252").decode(errors="ignore").isascii())
    assert decode(text.encode("cp1252"), "f") == text


@given(TABLES, st.sampled_from(",;\t"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_what_the_csv_module_writes_is_read_back(path, table, delimiter, quoting):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter, quoting=quoting).writerows([("id", "output"), *table.items()])
    text = buffer.getvalue()
    assume(text.count("\n") != text.count("\r\n") or not any("\r" in cell for cell in table.values()))
    path.write_bytes(text.encode())
    assert outputs(path) == table


@given(st.lists(st.booleans(), max_size=12))
def test_row_numbers_count_the_empty_rows(path, gaps):
    filled = [*gaps * 30, True]
    path.write_text("id,output\n" + "".join("a,x\n" if full else ",\n" for full in filled))
    table = read("outputs", path)
    expected = [f"table, row {number}" for number, full in enumerate(filled, 2) if full]
    assert [*map(table.where, range(len(table)))] == expected


@given(TABLES, st.booleans())
def test_what_the_json_module_writes_is_read_back(path, table, escape):
    lines = [json.dumps({"id": key, "output": text}, ensure_ascii=escape) for key, text in table.items()]
    path.write_bytes("\n".join(lines).encode())
    assert outputs(path) == table


@given(TABLES, st.integers(1, 60), st.booleans())
def test_a_cut_file_never_gives_a_cut_output(path, table, lost, as_json):
    buffer = io.StringIO()
    csv.writer(buffer, quoting=csv.QUOTE_ALL).writerows([("id", "output"), *((key, "x") for key in table)])
    whole = json.dumps([{"id": key, "output": "x"} for key in table]) if as_json else buffer.getvalue()
    assume(not whole[:-lost].endswith(","))
    path.write_bytes(whole[:-lost].encode())
    try:
        found = outputs(path)
    except BadInputError:
        return
    assert not as_json
    assert set(found.values()) == {"x"}


@given(
    st.sampled_from([b"", b"id,output\n", b'{"id":', b"[", b"PK\x03\x04", b"\xff\xfe"]),
    st.binary() | AWKWARD.map(str.encode),
)
def test_any_bytes_give_text_or_bad_input(path, start, rest):
    path.write_bytes(start + rest)
    for role in ["outputs", "ratings"]:
        try:
            table = read(role, path)
        except BadInputError:
            continue
        assert all(len(table.texts(name)) == len(table) > 0 for name in table.names)


MAYBE = st.none() | TEXT
CALLS = st.lists(st.builds(ToolCall, name=TEXT, arguments=TEXT, id=MAYBE), max_size=2).map(tuple)
MESSAGES = st.builds(Message, role=TEXT, content=TEXT, tool_calls=CALLS, tool_call_id=MAYBE, name=MAYBE)


@given(st.lists(MESSAGES, max_size=3), st.booleans())
def test_our_own_transcripts_come_back_unchanged(messages, brief):
    dump = [message.model_dump(mode="json", exclude_defaults=brief) for message in messages]
    table = read("items", [{"id": "a", "transcript": dump}, {"id": "b", "transcript": json.dumps(dump)}])
    assert table.transcripts("transcript") == [tuple(messages)] * 2
