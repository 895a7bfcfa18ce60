"""Small workspaces for tests, built with the product's own commands."""

import contextlib
import io
import json
import subprocess
import sys
from typing import NamedTuple

import evalkit
from evalkit._cli import run

JUDGES = """
[judge]
provider = "recorded"
model = "judge-model"
"""
PEOPLE = 'a = { kind = "human" }\nb = { kind = "human" }'
MODELS = 'a = { kind = "model", model = "labeller" }\nb = { kind = "model", model = "labeller" }'


def write_protocol(root, name="s", *, annotators=PEOPLE, keys="", tables="", judges='["judge"]'):
    (root / "protocols" / f"{name}.toml").write_text(
        f'question = "Is it right?"\nrubric = "Pass if right."\nsubject_models = ["agent-model"]\n'
        f"judges = {judges}\n{keys}\n[annotators]\n{annotators}\n{tables}\n"
    )


def items(n=40, **fields):
    return [
        {"task_id": f"t{i:03}", "input": f"question {i}", "output": f"answer {i}"} | fields for i in range(n)
    ]


def truth(n=40):
    """Even items pass."""
    return {f"t{i:03}": i % 2 == 0 for i in range(n)}


def labels(gold, annotators="ab", **fields):
    return [{"task_id": k, "annotator": a, "label": v} | fields for a in annotators for k, v in gold.items()]


def verdicts(gold, judge="judge", wrong=()):
    return [{"task_id": k, "judge": judge, "label": v != (k in wrong)} for k, v in gold.items()]


def study(root, name="s", *, rows=None, gold=None, judges_toml=JUDGES, labelled=True, **protocol):
    """A registered and packed study, labelled alike by a and b unless `labelled` is false."""
    evalkit.init(root)
    (root / "protocols" / "judges.toml").write_text(judges_toml)
    write_protocol(root, name, **protocol)
    evalkit.register(name, workspace=root)
    evalkit.pack(name, rows or items(), workspace=root)
    if labelled:
        evalkit.import_labels(name, labels(gold or truth()), workspace=root)
    return root


def calibrate(root, given=None, name="s", **options):
    given = verdicts(truth()) if given is None else given
    return evalkit.calibrate(name, verdicts=given, workspace=root, **{"notebook": False} | options)


def records(root, kind=""):
    return sorted(root.glob(f"reports/*Z-{kind}*"))


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


class Done(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def cli(root, *arguments):
    """The command line, in this process."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.chdir(root), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = run([str(argument) for argument in arguments])
    return Done(code, out.getvalue(), err.getvalue())


def command(*arguments):
    """The command line, for a process of its own."""
    return [sys.executable, "-m", "evalkit", *map(str, arguments)]


def git(root, *arguments):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    done = subprocess.run(["git", *author, *map(str, arguments)], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def commit(root):
    if not (root / ".git").exists():
        git(root, "init", "-b", "main")
    git(root, "add", "-A")
    git(root, "commit", "-m", "evidence")
    return git(root, "rev-parse", "HEAD")


def write_suite(root, name="q", **settings):
    settings = {"scorer": "exact", "pass_threshold": 0.5, "regression_threshold": 0.02} | settings
    (root / "protocols" / "suites").mkdir(parents=True, exist_ok=True)
    text = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    (root / "protocols" / "suites" / f"{name}.toml").write_text(text)


def cases(n=100):
    return [{"case_id": f"c{i:03}", "input": f"task {i}", "expected": f"right {i}"} for i in range(n)]


def outputs(n=100, wrong=()):
    return [{"case_id": f"c{i:03}", "output": f"{'wrong' if i in wrong else 'right'} {i}"} for i in range(n)]


def suite(root, rows=None, **settings):
    """The published suite q."""
    write_suite(root, **settings)
    evalkit.publish("q", rows or cases(), workspace=root)
    return root


def gate(root, given=None, **options):
    options = {"subject": "agent", "notebook": False} | options
    return evalkit.gate("q", outputs() if given is None else given, workspace=root, **options)


def pinned(root, given=None, **options):
    """Pin a run, and return it."""
    run = evalkit.run("q", given or outputs(), workspace=root, **{"subject": "agent"} | options)
    evalkit.baseline(run.id, workspace=root)
    return run


def admin_key(root, name="admin", *, listed=True):
    key = root.parent / f"{root.name}-{name}-key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key], check=True)
    if listed:
        with (root / "protocols" / "admins").open("a") as admins:
            admins.write(f"{name} {key.with_suffix('.pub').read_text()}")
    return key


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


def holds(opened, stored):
    """Later releases may add fields."""
    if isinstance(stored, dict):
        return all(key in opened and holds(opened[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(opened) == len(stored) and all(map(holds, opened, stored))
    return opened == stored


def files_holding(marker, *folders):
    paths = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [path for path in paths if marker.encode() in path.read_bytes()]


def opens_whole(old):
    for folder in records(old):
        stored = json.loads((folder / "record.json").read_bytes())
        fields = {
            key: value for key, value in stored.items() if key not in ("format", "scope", "files", "saw")
        }
        assert holds(evalkit.show(folder.name, workspace=old).to_dict(), fields), folder.name
    for command in ("verify", "status", "findings", "results", "scorecard"):
        assert cli(old, command).code == 0
