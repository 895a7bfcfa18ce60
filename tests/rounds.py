"""A study that goes on for weeks. Even items pass."""

import workspaces as w

import evalkit


def week(name, n=30, **fields):
    return [
        {"task_id": f"{name}-{i}", "input": f"{name} asks {i}", "output": f"answer {i}"} | fields
        for i in range(n)
    ]


def truth(rows):
    return {row["task_id"]: int(row["output"].split()[1]) % 2 == 0 for row in rows}


def label(root, gold, annotators="ab", **options):
    return evalkit.import_labels("s", w.labels(gold, annotators), workspace=root, **options)


def add_round(root, name, n=30, *, labelled=True, gold=None, **options):
    """Returns its gold."""
    evalkit.pack("s", week(name, n), round=name, workspace=root, **options)
    gold = gold or truth(week(name, n))
    if labelled:
        label(root, gold)
    return gold


def said(gold, wrong=0, judge="judge"):
    return w.verdicts(gold, judge, wrong=[*gold][:wrong])


def amend(root, old, new, why="Clearer."):
    w.edit(root / "protocols/s.toml", old, new)
    return evalkit.register("s", amend=why, workspace=root)


def status(root):
    return evalkit.status(workspace=root).studies["s"]


def judged(root, rows=None, name="q", **settings):
    """A suite on the study's judge."""
    w.write_suite(root, name, **{"scorer": "llm_judge", "judge": "judge", "study": "s"} | settings)
    evalkit.publish(name, rows or w.cases(10), workspace=root)
    return root


def gate(root, label="pass", suite="q", rows=None, **options):
    """With a recorded judge's verdicts, under --strict."""
    given = rows or w.outputs(10)
    verdicts = [row | {"label": label} for row in given]
    options = {"subject": "agent", "notebook": False, "strict": True} | options
    return evalkit.gate(suite, given, verdicts=verdicts, workspace=root, **options)


def reasons(result):
    return [str(reason) for reason in result.reasons if reason != "no_baseline"]
