"""Crashes, a full disk and crowds: nothing acknowledged is lost, and nothing is half written."""

import errno
import itertools
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest
import workspaces as w
from processes import ends

import evalkit

pytestmark = pytest.mark.skipif(os.name != "posix", reason="these tests fork and send signals")
SIGNALS = [{"session_id": "1", "subject": "agent", "state": "failed"}]
POOL = w.verdicts(w.truth())
NEW_LABELS = w.labels({"t040": True, "t041": False})


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = w.study(tmp_path_factory.mktemp("faults") / "original", rows=w.items(42))
    w.calibrate(w.study(root, "whole", rows=w.items(input="apart")), name="whole")
    w.write_protocol(root, "new")
    w.write_protocol(root, "undrawn")
    evalkit.register("undrawn", workspace=root)
    w.pinned(w.suite(root))
    w.gate(root, w.outputs(wrong=range(9)))
    return root, w.admin_key(root)


def failed_gate(root):
    return w.records(root, "gate")[0].name


COMMANDS = {
    "register": lambda root, key: evalkit.register("new", workspace=root),
    "pack": lambda root, key: evalkit.pack("s", w.items(44), workspace=root),
    "draw": lambda root, key: evalkit.pack("undrawn", w.items(), sample=9, verdicts=POOL, workspace=root),
    "pilot": lambda root, key: evalkit.pack("undrawn", w.items(), sample=9, pilot=True, workspace=root),
    "round": lambda root, key: evalkit.pack(
        "whole", w.items(60)[40:], sample=9, round="w1", verdicts=w.verdicts(w.truth(60))[40:], workspace=root
    ),
    "import": lambda root, key: evalkit.import_labels("s", NEW_LABELS, workspace=root),
    "calibrate": lambda root, key: w.calibrate(root, name="whole"),
    "publish": lambda root, key: evalkit.publish("q", w.cases(101), workspace=root),
    "run": lambda root, key: evalkit.run("q", w.outputs(), subject="agent", workspace=root),
    "gate": lambda root, key: w.gate(root),
    "baseline": lambda root, key: evalkit.baseline(failed_gate(root), workspace=root),
    "override": lambda root, key: evalkit.override(failed_gate(root), reason="r", key=key, workspace=root),
    "compare": lambda root, key: evalkit.compare("q", w.outputs(), w.outputs(), workspace=root),
    "monitor": lambda root, key: evalkit.monitor(SIGNALS, workspace=root),
}


def with_fault_at(step, fault, action):
    """In a child, run `action` with a fault just before its step-th change to the disk. True if met."""
    if pid := os.fork():
        return os.waitpid(pid, 0)[1] != 0
    calls = itertools.count()

    def faulty(real):
        def call(*arguments, **options):
            if next(calls) == step:
                fault()
            return real(*arguments, **options)

        return call

    try:
        for name in ("fsync", "replace", "unlink"):
            setattr(os, name, faulty(getattr(os, name)))
        action()
    finally:
        os._exit(next(calls) > step)


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("fault", [kill, fill_disk])
@pytest.mark.parametrize("name", COMMANDS)
def test_fault_at_every_step_leaves_all_or_nothing_and_a_rerun_works(original, tmp_path, name, fault):
    source, key = original
    for step in itertools.count():
        root = shutil.copytree(source, tmp_path / str(step))
        met = with_fault_at(step, fault, lambda root=root: COMMANDS[name](root, key))
        assert evalkit.verify(workspace=root).problems == ()
        study = evalkit.status(workspace=root).studies["s"]
        assert study.labels in ({"a": 40, "b": 40}, {"a": 42, "b": 42})
        assert study.items in (42, 44)
        result = COMMANDS[name](root, key)
        if name in ("draw", "pilot", "round"):
            stored = (root / "labels" / result.study / "pack.jsonl").read_text().splitlines()
            assert (len(stored), bool(result.draw)) == (49 if name == "round" else 9, name != "pilot")
            assert not [*root.glob("labels/*/.*")]
        assert evalkit.verify(workspace=root).problems == ()
        assert [*root.glob(".evalkit/*.draft"), *root.glob(".evalkit/staged/*")] == []
        if name == "import":
            assert sorted(path.name for path in (root / "labels/s").iterdir()) == [
                "a.jsonl",
                "b.jsonl",
                "pack.jsonl",
            ]
            assert [len((root / f"labels/s/{who}.jsonl").read_bytes().splitlines()) for who in "ab"] == [
                42,
                42,
            ]
        if not met:
            break
    assert step >= 3


def test_write_that_runs_out_of_room_says_so_and_records_nothing(original, tmp_path):
    import resource

    root = shutil.copytree(original[0], tmp_path / "copy")
    before = w.records(root)
    arguments = w.command("run", "q", w.write_rows(tmp_path / "o.jsonl", w.outputs()), "--subject", "agent")
    done = subprocess.run(
        arguments,
        cwd=root,
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
    )
    assert (done.returncode, w.records(root)) == (3, before)
    assert "Traceback" not in done.stderr
    assert "File too large" in done.stderr


def test_eight_gates_at_once_are_each_recorded(original, tmp_path):
    root = shutil.copytree(original[0], tmp_path / "copy")
    outputs = w.write_rows(tmp_path / "o.jsonl", w.outputs())
    arguments = w.command("gate", "q", outputs, "--subject", "agent", "--no-notebook", "--json")
    gates = [subprocess.Popen(arguments, cwd=root, stdout=subprocess.PIPE) for _ in range(8)]
    ids = {json.loads(gate.communicate()[0])["id"] for gate in gates}
    assert [gate.returncode for gate in gates] == [0] * 8
    assert len(ids & {folder.name for folder in w.records(root)}) == 8
    assert evalkit.verify(workspace=root).ok


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_calibration_stopped_inside_its_notebook_leaves_no_kernel_and_no_half_record(tmp_path, stop):
    evalkit.init(tmp_path)
    waits = "\"import os, pathlib, time; pathlib.Path(f'{os.getpid()}.pid').touch(); time.sleep(90)\\n\","
    w.edit(tmp_path / "notebooks/calibrate.ipynb", '"from evalkit import', waits + '"from evalkit import')
    w.study(tmp_path)
    given = w.write_rows(tmp_path / "v.jsonl", w.verdicts(w.truth()))
    process = subprocess.Popen(
        w.command("calibrate", "s", "--verdicts", given),
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not (started := list(tmp_path.glob("*.pid"))):
        assert process.poll() is None
        time.sleep(0.05)
    kernel = psutil.Process(int(Path(started[0]).stem))
    process.send_signal(stop)
    assert process.wait(60) not in (0, 1)
    assert ends(kernel)
    assert evalkit.verify(workspace=tmp_path).ok
    assert len(w.records(tmp_path, "calibration")) == (stop == signal.SIGINT)
