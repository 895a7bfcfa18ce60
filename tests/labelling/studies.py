"""A small study on each kind of scale, for a and b to label, c to audit, and models to stand in."""

from typing import NamedTuple

import evalkit
from tests import workspaces

CRITERIA = """
[criteria.coherence]
question = "Does it make sense?"
rubric = "1: not at all. 5: throughout."

[criteria.depth]
question = "Is it deep?"
rubric = "1: shallow. 5: profound."
"""


class Kind(NamedTuple):
    """`high` and `low` are two answers' keys, and `labels` two different labels."""

    keys: str
    tables: str
    high: str
    low: str
    labels: tuple
    criteria: tuple = (None,)


KINDS = {
    "pass_fail": Kind("", "", "p", "f", ("pass", "fail")),
    "graded": Kind("scale = [1, 2, 3, 4, 5]", CRITERIA, "5", "1", (5, 1), ("coherence", "depth")),
    "preference": Kind('scale = "preference"', "", "1", "2", ("a", "b")),
}


def study(root, kind, n=4, *, given=(), annotators=workspaces.PEOPLE):
    """With `given`, a and b have given every item these two labels."""
    rows = workspaces.items(n)
    if kind is KINDS["preference"]:
        for row in rows:
            row |= {"output_a": f"Apples, {row['output']}", "output_b": f"Berries, {row.pop('output')}"}
    annotators += '\nc = { kind = "human" }'
    workspaces.study(
        root, rows=rows, labelled=False, annotators=annotators, keys=kind.keys, tables=kind.tables
    )
    for annotator, label in zip("ab", given, strict=False):
        gold = dict.fromkeys(workspaces.truth(n), label)
        labels = [row for x in kind.criteria for row in workspaces.labels(gold, annotator, criterion=x)]
        evalkit.import_labels("s", labels, workspace=root)
    return root
