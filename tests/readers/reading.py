"""The reader, called as the commands call it."""

import pytest

from evalkit._readers import Role, read_table
from evalkit._values.errors import BadInputError

WANTED = {
    Role.ITEMS: (
        ["task_id"],
        ["family", "cluster", "input", "output", "reference", "transcript", "workspace"],
    ),
    Role.LABELS: (["task_id", "annotator", "label"], ["rationale"]),
    Role.VERDICTS: (["task_id", "judge", "label"], ["score", "output", "trial"]),
    Role.CASES: (["case_id"], ["input", "expected", "expected_any", "family", "cluster"]),
    Role.OUTPUTS: (["case_id", "output"], ["trial", "transcript"]),
    Role.SIGNALS: (["session_id"], ["cost_usd"]),
    Role.RATINGS: ([], []),
}


def read(role, source, **options):
    required, optional = WANTED[role]
    keep_all = role == "ratings"
    return read_table(
        source, role=Role(role), required=required, optional=optional, keep_all=keep_all, **options
    )


def outputs(source, **options):
    table = read("outputs", source, **options)
    return dict(zip(table.ids("case_id", unique=True), table.texts("output"), strict=True))


def labels(source, **options):
    table = read("labels", source, **options)
    columns = table.ids("task_id"), table.words("annotator"), table.labels("label"), table.words("rationale")
    return list(zip(*columns, strict=True))


def refusal(call, *args, **options):
    with pytest.raises(BadInputError) as caught:
        call(*args, **options)
    return str(caught.value)


def verdicts(source, **options):
    """Label and score by judge and id, with labels as written."""
    table = read("verdicts", source, **options)
    keys = zip(table.words("judge"), table.ids("task_id"), strict=True)
    return dict(zip(keys, zip(table.words("label"), table.numbers("score"), strict=True), strict=True))


def column(role, source, name, **options):
    table = read(role, source, **options)
    return dict(zip(table.ids(WANTED[role][0][0]), table.texts(name), strict=True))
