import pytest
from readers.reading import outputs, read, refusal

from evalkit._values.errors import BadInputError


def numbers(save, cells, delimiter="\t", **bounds):
    rows = "".join(f"{n}{delimiter}{cell}\n" for n, cell in enumerate(cells))
    return read("ratings", save(f"item{delimiter}value\n{rows}")).numbers("value", **bounds)


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["0,9", "0,125", "", "1"], {}, [0.9, 0.125, None, 1]),
        (["1.234", "-2e-3", ".5"], {}, [1.234, -0.002, 0.5]),
        (["1,234", "0,5"], {}, [1.234, 0.5]),
        (["1,234", "1,234,567", "1,234.5"], {}, [1234, 1234567, 1234.5]),
        (["1.234", "1.234,5", "1 234,5"], {}, [1234, 1234.5, 1234.5]),
        (["1,000"], {"high": 1}, [1]),
    ],
)
def test_numbers_are_read_with_either_decimal_mark(save, cells, options, values):
    assert numbers(save, cells, **options) == values


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        (["1", "1,234"], {}, 'row 3: value "1,234" could have a decimal or a thousands mark'),
        (["1.234"], {"delimiter": ";"}, "decimal or a thousands mark"),
        (["1,234", "0.5", "0,5"], {}, "decimal or a thousands mark"),
        (["1.5"], {"low": 0, "high": 1}, "Give a number from 0 to 1"),
        (["-1"], {"low": 0}, "Give a number of at least 0"),
        *(([cell], {}, "is not a number") for cell in ["nan", "inf", "1e999", "1_0", "90%", "1,2,3", "true"]),
    ],
)
def test_a_doubtful_number_is_refused(save, cells, options, cause):
    assert cause in refusal(numbers, save, cells, **options)


def test_an_error_is_no_label():
    table = read(
        "verdicts",
        [{"id": "a", "judge": "j", "label": word} for word in ["PASS", " Error", "ungradable", ""]],
    )
    assert 'row 2: label "Error" is not pass or fail' in refusal(table.labels, "label")


@pytest.mark.parametrize("label", [0.9, 2, -1, "10", "1.01", "passed", "not pass", ["pass"]])
def test_nothing_else_is_a_label(label):
    table = read("verdicts", [{"id": "a", "judge": "j", "label": label}])
    assert "is not pass or fail" in refusal(table.labels, "label")


def test_an_absent_optional_column_is_all_none():
    table = read("items", [{"id": "a"}])
    assert not table.has("input")
    assert table.words("input") == table.texts("input") == table.labels("x") == table.numbers("x") == [None]
    assert (table.transcripts("transcript"), table.workspaces("workspace")) == ([()], [{}])


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("a,CANARY\nb,CANARY\n", "o.csv"),
        ("CANARY,CANARY\n", "o.csv"),
        ('id,output\na,"CANARY', "o.csv"),
        ("id,output\na,CANARY,CANARY\n", "o.csv"),
        ("id,output\nCANARY,x\nCANARY,y\n", "o.csv"),
        (b"id,output\na,CANARY\x81\n", "o.csv"),
        ('{"id": "a", "output": "CANARY', "o.jsonl"),
        ('{"id": "a", "output": {"CANARY": 1, "CANARY": 2}}', "o.jsonl"),
        ('{"CANARY": "CANARY"}', "o.jsonl"),
        ("CANARY", "o.json"),
        (b"PK\x03\x04CANARY", "o.xlsx"),
    ],
)
def test_no_error_holds_an_output(save, content, name):
    with pytest.raises(BadInputError) as caught:
        outputs(save(content, name))
    assert "CANARY" not in str(caught.value)
    assert caught.value.__context__ is caught.value.__cause__ is None


def test_no_error_holds_a_signal():
    table = read("signals", [{"session_id": "s", "cost_usd": "CANARY"}])
    assert "CANARY" not in refusal(table.numbers, "cost_usd") + repr(table)
