import io
import re
import sys

import pytest
from readers.reading import labels, outputs, read, refusal

from evalkit._readers import Role, read_table

CLEAN = (
    'task_id,annotator,label,rationale\n007,José,pass,"Fine, really"\n7,bo,fail,\nNA,bo,pass,"Two\nlines"\n'
)
LABELS = [("007", "José", True, "Fine, really"), ("7", "bo", False, None), ("NA", "bo", True, "Two\nlines")]
SEMICOLONS = CLEAN.replace(",", ";").replace('"Fine; really"', "Fine, really")

SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16 with tabs": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "big-endian UTF-16": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": SEMICOLONS,
    "Excel's sep line": "sep=;\n" + SEMICOLONS,
    "other header": CLEAN.replace("task_id,annotator,label", " Task ID ,ANNOTATOR,Label\u00a0"),
    "id": CLEAN.replace("task_id", "id"),
    "other labels": CLEAN.replace("pass", " Yes ").replace("fail", "FALSE"),
    "1.0": CLEAN.replace("pass", "1.0").replace("fail", "0.0"),
    "1,0": SEMICOLONS.replace("pass", "1,0").replace("fail", "0,00"),
    "empty rows": "\n" + CLEAN.replace("\n7,", "\n,,,\n\n  \n7,") + ",,,\n\n",
    "title": "Labels, round 1\nExported today,,,\n\n" + CLEAN,
    "spaces after commas": SEMICOLONS.replace("Fine, really", '"Fine, really"').replace(";", ", "),
    "empty last cell left off": CLEAN.replace("fail,", "fail"),
    "joined files": CLEAN.replace("\nNA", "\ntask_id,annotator,label,rationale\nNA"),
    "pandas index": "," + re.sub(r"\n(?=007|7|NA)", "\n0,", CLEAN),
}


@pytest.mark.parametrize("variant", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(save, variant):
    assert labels(save(SAVED_AS[variant])) == LABELS


def test_ids_and_outputs_are_never_retyped(save):
    path = save("case_id,output\n007,007\n7, padded \nNA,\nNone,NaN\n1e3,TRUE\n")
    assert outputs(path) == {"007": "007", "7": " padded ", "NA": "", "None": "NaN", "1e3": "TRUE"}


def test_line_ends_inside_cells_are_kept_when_the_file_has_both_kinds(save):
    assert outputs(save('id,output\r\na,"x\ny"\r\nb,"x\r\ny"\r\n')) == {"a": "x\ny", "b": "x\r\ny"}


def test_a_table_inside_an_output_does_not_change_the_delimiter(save):
    inner = "see:\nid;output\n" + "1;2\n" * 30
    assert outputs(save(f'id,output\na,"{inner}"\n')) == {"a": inner}


def test_a_cell_of_several_megabytes_is_read(save):
    assert outputs(save(f'id,output\na,"{"x, " * 2_000_000}"\nb,y\n')) == {"a": "x, " * 2_000_000, "b": "y"}


def test_rows_are_numbered_as_a_spreadsheet_shows_them(save):
    path = save('Title\n\nid,annotator,label\na,"b\no",pass\n\nb,bo,0.9\n', "labels.csv")
    assert refusal(labels, path).startswith('labels.csv, row 6: label "0.9" is not pass or fail.')


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('id,output\na,x\nb,"cut off\nhere', "row 3: a double quote opens here and never closes"),
        ('id,output\na,"open\nb,"y"\n', "row 2: a cell goes on after its closing double quote"),
        ("id,output\na,one, two\n", "row 2: the header has 2 cells and this row has 3"),
        ("id,output\na,x\nb,ends with,\n", "row 3: the header has 2 cells and this row has 3"),
        ("id,output\na,first line\nsecond line\n", "row 3: the header has 2 cells and this row has 1"),
        ("id,output,model\na,x,m\nb,cut o", "row 3: the header has 3 cells and this row has 2"),
        ("id,output,Output\na,x,y\n", 'columns 2 and 3 are both called "output"'),
        ("id,ID,output\na,b,x\n", 'columns 1 and 2 are both called "id"'),
        ("id,task_id,output\na,b,x\n", '"id" and "task_id" could both be the case_id'),
        ("a,x\nid,output\nz,y\n", "row 1: this row looks like data, but the header is below it"),
        ("id,output\na,x\n a ,y\n", "row 3: case_id is also at row 2"),
        ("id,output\n,x\n", "row 2: case_id is empty"),
        ("id,answer\na,x\n", 'no column "output"'),
        ("id,output\n", "has no rows"),
        (" \n", "is empty"),
        ("id,output\na,x\n".encode("utf-16-le"), "UTF-16 with no byte-order mark"),
        (b"id,output\na,\x81\x8d\n", "is not text"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "old or password-protected Excel"),
    ],
)
def test_a_file_that_could_be_misread_is_refused_with_the_cause(save, content, cause):
    assert cause in refusal(outputs, save(content))


def test_a_footer_is_not_a_case(save):
    assert "row 3" in refusal(read, "cases", save("id,input\na,x\nExported on Monday\n"))


def test_a_spare_delimiter_on_every_row_is_ignored(save):
    assert outputs(save("id,output\na,x,\nb,,\n")) == {"a": "x", "b": ""}


def test_our_name_for_the_id_wins_and_other_columns_are_named(save):
    table = read("outputs", save("id,Output,case_id,latency\nreq-1,x,a,3\n"))
    assert (table.ids("case_id"), table.names, table.dropped) == (
        ["a"],
        ("output", "case_id"),
        ("id", "latency"),
    )


def test_columns_can_be_mapped(save):
    path = save("key,output,Final Answer\na,draft,x\n")
    mapping = {"id": "key", "output": "final answer", "label": "not wanted here"}
    assert outputs(path, columns=mapping) == {"a": "x"}


def test_a_mapping_to_an_absent_column_is_refused_unless_lenient(save):
    path = save("id,output\na,x\n")
    assert "--column output=answer" in refusal(outputs, path, columns={"output": "answer"})
    assert outputs(path, columns={"output": "answer"}, lenient=True) == {"a": "x"}


@pytest.mark.parametrize("title", ["", "Ratings, March\n", "Ratings;;\n;;\n"])
def test_wide_ratings_keep_every_column(save, title):
    table = read("ratings", save(f"{title}item;Ann;Bo\ni1;1,5;2,5\ni2;3,5;\n"))
    assert table.names == ("item", "Ann", "Bo")
    assert (table.numbers("Ann"), table.numbers("Bo")) == ([1.5, 3.5], [2.5, None])


@pytest.mark.parametrize("content", [b"id\toutput\na\t007\n", b'{"id": "a", "output": "007"}\n'])
def test_the_format_of_a_pipe_is_told_from_its_content(save, monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert outputs("-") == outputs(save(content, "63")) == {"a": "007"}


def test_a_wrong_path_is_named(tmp_path):
    assert refusal(outputs, tmp_path / "été 1.csv").startswith("été 1.csv: there is no such file")
    assert "is a folder" in refusal(outputs, tmp_path)


def test_a_published_file_is_read_whole(shared):
    table = read("items", shared / "xstest" / "items.csv")
    assert (len(set(table.ids("task_id"))), table.dropped) == (300, ("system",))


@pytest.mark.parametrize("stray", [b"\xe9", b"\x81"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_one_stray_byte_in_utf8_is_refused_with_its_line(save, stray, end):
    content = f"id,output{end}a,déjà{end}b,caf".encode() + stray
    assert refusal(outputs, save(content)).startswith("table.csv, line 3: a byte here is not UTF-8")


def test_a_tsv_file_with_no_quoting_keeps_its_quotes(save):
    cells = {"a": '"Hey Jude" was first', "b": '"Help"', "c": '"open'}
    assert outputs(save("id\toutput\n" + "".join(f"{k}\t{v}\n" for k, v in cells.items()))) == cells


@pytest.mark.parametrize("quoted", ['"two\nlines"', '"say ""hi"""', '"a\ttab"'])
def test_a_tsv_file_that_quotes_only_some_cells_is_refused(save, quoted):
    path = save(f'id\toutput\na\t{quoted}\nb\t"Hey Jude" was first\n')
    assert "row 3: a cell goes on after its closing double quote" in refusal(outputs, path)


def test_a_quoted_line_break_never_splits_a_row_of_a_tsv_file(save):
    path = save('id\toutput\tmodel\na\t"two\nlines"\tm\nb\t"Hey Jude" was first\tm\n')
    assert "row 3: a cell goes on" in refusal(outputs, path)


@pytest.mark.parametrize("last", ["Total,,3", "TOTAL:,2 items,", "Grand total,,", "Average,,50%\n,,"])
@pytest.mark.parametrize("role", ["items", "cases", "ratings"])
def test_a_row_of_totals_is_not_an_item(save, role, last):
    path = save(f"id,input,points\na,x,1\nb,y,2\n{last}\n")
    assert "row 4: the last row looks like a row of totals" in refusal(read, role, path)


def test_an_item_may_be_called_total_or_begin_with_an_apostrophe(save):
    path = save("id,input\n-1,a\n'-1,b\ntotal,What do I owe?\n")
    assert read("items", path).ids("task_id", unique=True) == ["-1", "'-1", "total"]


def test_a_label_above_the_header_is_not_dropped_as_a_title(save):
    path = save("1,ann,pass\nid,annotator,label\n2,ann,pass\n")
    said = refusal(read_table, path, role=Role.LABELS, required=["task_id"], optional=["annotator", "label"])
    assert "row 1: this row looks like data" in said


def test_a_quote_that_would_swallow_a_row_of_a_tsv_file_is_refused(save):
    text = 'id\toutput\tlabel\nq1\t"Hello\tpass\nq2\tsize 5"\tfail\n'
    assert "line 2: a double quote opens here" in refusal(outputs, save(text, "q.tsv"))
    quoted = read("items", save('id\toutput\tlabel\nq1\t"if a:\n\tb"\tfail\n', "q.tsv"))
    assert quoted.texts("output") == ["if a:\n\tb"]
