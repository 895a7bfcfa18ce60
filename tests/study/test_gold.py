from datetime import UTC, datetime
from itertools import permutations

import pytest

from evalkit._study.gold import item_gold
from evalkit._study.labels import Label
from evalkit._study.protocol import Protocol

PERSON, MODEL = {"kind": "human"}, {"kind": "model", "model": "m"}
PROTOCOL = Protocol(
    question="q",
    rubric="r",
    subject_models=[],
    judges=["j"],
    labels_per_item=2,
    annotators={"p": PERSON, "q": PERSON, "m": MODEL, "n": MODEL},
)


def line(name, label, **more):
    """Its id is `name`, whose first letter is its annotator."""
    same = {"task_id": "t", "rationale": "", "at": datetime.now(UTC), "registration": "r", "item": "i"}
    return Label(id=name, annotator=name[0], label=label, origin="import", **same, **more)


SPLIT = [line("p", 1), line("q", 0)]
MODELS_SPLIT = [line("m", 1), line("n", 0)]


@pytest.mark.parametrize(
    ("history", "state", "label", "people"),
    [
        ([], "incomplete", None, ""),
        ([line("p", 1), line("p2", 1)], "incomplete", None, ""),
        ([line("p", 1), line("q2", 1, saw=["p"])], "incomplete", None, ""),
        ([line("p", 0), line("q", 0)], "settled", False, "pq"),
        ([line("p", 1), line("m", 1)], "settled", True, "p"),
        ([line("m", 1), line("n", 1)], "settled", True, ""),
        (SPLIT, "unresolved", None, ""),
        ([*SPLIT, line("q2", 1, supersedes="q")], "settled", True, "pq"),
        ([line("p", 1), line("q", 1), line("q2", 0)], "unresolved", None, ""),
        ([*SPLIT, line("p2", 0, saw=["p", "q"])], "settled", False, "pq"),
        ([*SPLIT, line("p2", 1, saw=["p"])], "unresolved", None, ""),
        ([*SPLIT, line("p2", 1, saw=["p", "q"]), line("m", 1)], "settled", True, "p"),
        ([*SPLIT, line("p2", 1, saw=["p", "q"]), line("m", 0)], "unresolved", None, ""),
        ([*SPLIT, line("p2", 1, saw=["p", "q"]), line("q2", 0, saw=["p", "q"])], "unresolved", None, ""),
        ([*SPLIT, line("m", 1, saw=["p", "q"])], "unresolved", None, ""),
        ([*MODELS_SPLIT, line("m2", 1, saw=["m", "n"])], "settled", True, ""),
        ([*MODELS_SPLIT, line("m2", 1, saw=["m", "n"]), line("p", 0, saw=["m", "n"])], "settled", False, "p"),
        ([line("p", None, saw=[])], "excluded", None, ""),
    ],
)
def test_gold_is_the_same_in_any_order_of_lines(history, state, label, people):
    for order in permutations(history):
        assert item_gold(order, PROTOCOL) == (state, label, frozenset(people))


def test_exclusion_that_arrives_after_statistics_does_not_remove_the_item():
    history = [*SPLIT, line("p2", None, saw=["p", "q"])]
    assert item_gold(history, PROTOCOL, lambda line: True).state == "excluded"
    assert item_gold(history, PROTOCOL, lambda line: line.id != "p2").state == "unresolved"
