"""What a later release wrote is refused with a request to upgrade."""

import json

import pytest
import workspaces as w

import evalkit
from evalkit._ledger import folder
from evalkit._values.digest import digest


def as_a_later_release(record, change, file=None):
    """Change a record that nothing names, or the first line of its `file`, keeping its hashes right."""
    fields = json.loads((record / "record.json").read_bytes())
    if file:
        rows = [json.loads(line) for line in (record / file).read_bytes().splitlines()]
        change(rows[0])
        fields["files"][file] = folder.file_hash(w.write_rows(record / file, rows).read_bytes())
    else:
        change(fields)
    (record / "record.json").write_bytes(data := folder.as_file(fields))
    return record.rename(record.with_name(folder.record_id(fields, data)))


def assert_asks_to_upgrade(root, *arguments):
    done = w.cli(root, *arguments)
    assert (done.code, "Upgrade evalkit" in done.err) == (3, True), done


@pytest.mark.parametrize(
    ("change", "file"),
    [
        (lambda fields: fields.update(withdrawn=True), None),
        (lambda fields: fields["settings"].update(latency_ceiling=2), None),
        (lambda fields: fields["settings"].update(regression_test="bayes"), None),
        (lambda fields: fields.update(kind="withdrawal"), None),
        (lambda case: case.update(weight=3), "cases.jsonl"),
    ],
)
def test_publication_from_a_later_release_stops_the_gate(root, change, file):
    w.suite(w.suite(root), w.cases(101))
    record = as_a_later_release(w.records(root)[-1], change, file)
    outputs = w.write_rows(root / "o.jsonl", w.outputs(101))
    assert_asks_to_upgrade(root, "gate", "q", outputs, "--subject", "agent", "--no-notebook")
    assert_asks_to_upgrade(root, "show", record.name)
    assert "Upgrade evalkit" in evalkit.verify(workspace=root).problems[0]


@pytest.mark.parametrize(
    ("change", "file"),
    [
        (lambda fields: fields["judges"]["judge"]["checks"][0].update(waived=True), None),
        (lambda fields: fields["judges"]["judge"].update(outcome="on_probation"), None),
        (lambda row: row.update(disputed=True), "items.jsonl"),
        (lambda row: row["verdicts"]["judge"].update(withdrawn=True), "items.jsonl"),
    ],
)
def test_calibration_from_a_later_release_stops_the_next(root, change, file):
    w.calibrate(w.study(root))
    as_a_later_release(w.records(root)[-1], change, file)
    given = w.write_rows(root / "v.jsonl", w.verdicts(w.truth()))
    assert_asks_to_upgrade(root, "calibrate", "s", "--verdicts", given, "--no-notebook")


@pytest.mark.parametrize("change", [{"weight": 2}, {"outcome": "timed_out"}])
def test_gate_from_a_later_release_is_not_checked(root, change):
    w.gate(w.suite(root))
    record = as_a_later_release(w.records(root)[-1], lambda row: row.update(change), "cases.jsonl")
    assert_asks_to_upgrade(root, "check", record.name)


@pytest.mark.parametrize("change", [{"confidence": 0.2}, {"origin": "crowd"}])
def test_label_from_a_later_release_stops_the_study(root, change):
    file = w.study(root) / "labels/s/a.jsonl"
    first, *rest = map(json.loads, file.read_bytes().splitlines())
    later = {key: value for key, value in first.items() if key != "id"} | change
    w.write_rows(file, [later | {"id": digest(later)}, *rest])
    given = w.write_rows(root / "v.jsonl", w.verdicts(w.truth()))
    assert_asks_to_upgrade(root, "calibrate", "s", "--verdicts", given, "--no-notebook")
