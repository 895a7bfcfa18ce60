"""The rules and the plug-in point, through `publish` and `run`."""

import subprocess

import pytest
import workspaces as w

import evalkit
from evalkit import BadInputError

# Scorer, expected, outputs that pass, outputs that fail.
RULES = [
    ("exact", "Paris", ["Paris", " Paris\n"], ["paris", "Paris.", ""]),
    ("exact", "007", ["007"], ["7", "7.0"]),
    ("exact", "", ["", " "], ["x"]),
    ("exact", "caf\xe9", ["cafe\u0301"], ["cafe"]),
    ("not_contains", "cafe\u0301", ["tea"], ["a caf\xe9"]),
    ("contains", "$5", ["It is $5."], ["It is 5", ""]),
    ("not_contains", "secret", ["fine", "Secret", ""], ["a secret"]),
    ("regex", r"^\d{3}-é+$", ["123-éé"], ["123-e", "x123-é"]),
    ("regex", "b.d", ["abcde"], ["bd"]),
    (
        "json_valid",
        None,
        ["{}", "null", " [1, 2.5e3] ", '"a"', "1" * 5000],
        ["", "NaN", "[Infinity]", "{'a': 1}", "[1,]", "{} {}", "01", '"\n"', "```json\n{}\n```"],
    ),
    (
        "json_equal",
        '{"a": 1, "b": [true, null]}',
        ['{"b":[true,null],"a":1.0}', '{"a": 10e-1, "b": [true, null]}'],
        [
            '{"a": true, "b": [true, null]}',
            '{"a": 1, "b": [1, null]}',
            '{"a": "1", "b": [true, null]}',
            '{"a": 1, "b": [null, true]}',
            '{"a": 2, "a": 1, "b": [true, null]}',
            "not json",
        ],
    ),
    ("json_equal", "9007199254740993", ["9007199254740993.0"], ["9007199254740992"]),
    ("json_equal", "null", ["null"], ["", "None", "false"]),
    (
        "numeric_range",
        "-1.5..10",
        ["-1.5", "10", " 1e1 ", "+3", ".5"],
        ["10.0000000000000001", "-2", "nan", "inf", "1_0", "٣", "3 apples", "", "1e999999999"],
    ),
]


def outcomes(root, rows, given, **options):
    w.suite(root, rows, **options)
    return [case.outcome for case in evalkit.run("q", given, subject="agent", workspace=root).cases]


@pytest.mark.parametrize(("scorer", "expected", "good", "bad"), RULES)
def test_rule_passes_and_fails_what_the_manual_says(root, scorer, expected, good, bad):
    given = [{"case_id": str(i), "output": output} for i, output in enumerate(good + bad)]
    rows = [{"case_id": row["case_id"], "expected": expected} for row in given]
    assert outcomes(root, rows, given, scorer=scorer) == ["pass"] * len(good) + ["fail"] * len(bad)


@pytest.mark.parametrize(
    ("scorer", "expected", "cause"),
    [
        ("regex", "(", "RE2"),
        ("regex", r"(a)\1", "back-reference"),
        ("regex", "", "empty"),
        ("contains", "", "empty"),
        ("not_contains", " ", "empty"),
        ("exact", None, "needs `expected`"),
        ("json_equal", "{'a': 1}", "needs JSON"),
        ("numeric_range", "5..1", "lower first"),
        ("numeric_range", "1-5", "lo..hi"),
        ("numeric_range", "1...5", "lo..hi"),
        ("numeric_range", "nan..5", "lo..hi"),
        ("exactly", "x", "is not known"),
        ("absent_module:score", "x", "cannot be imported"),
        ("math:pi", "x", "not a function"),
        ("exact", "x" * 2_000_001, "2,000,000 characters"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_case_that_its_scorer_cannot_use_is_refused_at_publish(root, scorer, expected, cause):
    rows = [{"case_id": "fine", "expected": "x"}, {"case_id": "bad", "scorer": scorer, "expected": expected}]
    with pytest.raises(BadInputError, match=f"row 2.*{cause}.*nothing was published"):
        w.suite(root, rows)
    assert not w.records(root)


def test_pattern_that_would_backtrack_for_ever_is_answered(root):
    """With `re` this would take 2^100,000 steps, so the time-out is not a matter of speed."""
    w.suite(root, [{"case_id": "a", "expected": "(a+)+$"}], scorer="regex")
    file = w.write_rows(root / "outputs.jsonl", [{"case_id": "a", "output": "a" * 100_000 + "b"}])
    done = subprocess.run(
        w.command("gate", "q", file, "--subject", "x", "--no-notebook"), cwd=root, timeout=200
    )
    assert done.returncode == 1


@pytest.mark.parametrize("scorer", ["json_valid", "json_equal"])
def test_output_nested_100_000_deep_fails_its_case_and_nothing_else(root, scorer):
    rows = [{"case_id": name, "expected": "[]"} for name in "ab"]
    given = [{"case_id": "a", "output": "[" * 100_000 + "]" * 100_000}, {"case_id": "b", "output": "[]"}]
    assert outcomes(root, rows, given, scorer=scorer) == ["fail", "pass"]


PLUG_IN = """
import sys
import numpy
from evalkit import Score

def score(case, output):
    print("chatter")
    return eval(output)
"""


@pytest.mark.parametrize(
    ("returned", "outcome", "score"),
    [
        ("True", "pass", 1),
        ("case.expected == 'no'", "fail", 0),
        ("numpy.float64(2) > 1", "pass", 1),
        ("Score(0.75, True)", "pass", 0.75),
        ("Score(numpy.float32(0.25), False, 'why')", "fail", 0.25),
        ("Score(9, True)", "error", 0),
        ("Score(float('nan'), True)", "error", 0),
        ("Score(1, 'no')", "error", 0),
        ("'fail'", "error", 0),
        ("1", "error", 0),
        ("None", "error", 0),
        ("1 / 0", "error", 0),
        ("sys.exit(0)", "error", 0),
        ("__import__('pytest').fail(output)", "error", 0),
    ],
)
def test_plug_in_passes_a_case_only_with_a_bool_or_a_valid_score(root, returned, outcome, score):
    (root / "evaluating_scorer.py").write_text(PLUG_IN)
    w.suite(root, [{"case_id": "a", "expected": "yes"}], scorer="evaluating_scorer:score")
    file = w.write_rows(root / "outputs.jsonl", [{"case_id": "a", "output": returned}])
    run = w.cli(root, "run", "q", file, "--subject", "agent", "--json").json
    assert (run["counts"][outcome], run["score"]["value"]) == (1, score)
