"""`demo`: the worked example, worked out afresh."""

import json
from pathlib import Path

from evalkit._ledger import Ledger
from evalkit._start.layout import Started, files_under, lay_out
from evalkit._study.calibration.result import Calibration
from evalkit._study.calibration.run import calibrate
from evalkit._study.develop.result import Tried
from evalkit._study.develop.run import try_judge
from evalkit._study.import_labels import import_labels
from evalkit._study.items import DIGESTS
from evalkit._study.pack import pack
from evalkit._study.register import register
from evalkit._study.study import Study
from evalkit._suite.gating.baseline import Pin, baseline, current_pins
from evalkit._suite.gating.gate import run
from evalkit._suite.publishing.publish import publish
from evalkit._values.errors import BadInputError
from evalkit._values.frozen import Frozen
from evalkit._workspace import BUNDLE, Location, Workspace

# Each study of orders, and the judge that was developed on its dev share.
_DEVELOPED = {"order-replies": "same-facts", "order-replies-2": "same-claims"}
_SUBJECT = "support-agent"


class Attempt(Frozen):
    """A study's registered judge and a better one on the dev share, and the better one on the hold-out."""

    first_try: Tried
    better_try: Tried
    holdout: Calibration


class Demo(Started):
    """A workspace with the worked example, and what its judges scored there.

    Attributes
    ----------
    attempts
        One for `order-replies`, and one for `order-replies-2`, which followed on fresh items. Each has the
        `first_try` of its registered judge, the `better_try` of the next, and that one's `holdout`.
    baseline
        The baseline of `orders`, the suite that the last judge serves.
    week
        The calibration of a later round of `order-replies-2`, which checks that judge on new traffic.
    calibration
        That of `support-answers`, the warning: three plausible judges, measured.

    Examples
    --------
    >>> {"workspace", "attempts", "calibration"} <= evalkit.Demo.model_fields.keys()
    True
    """

    calibration: Calibration
    attempts: tuple[Attempt, ...]
    baseline: Pin
    week: Calibration


def demo(directory: Location = "evalkit-demo") -> Demo:
    """Make a workspace with the worked example: improve a judge, calibrate it and set a baseline to gate on.

    The demo downloads nothing and overwrites nothing. Every figure is worked out afresh.

    Parameters
    ----------
    directory
        The folder to make the workspace in: a new one, or an earlier demo's.

    Returns
    -------
    Demo

    Examples
    --------
    >>> made = evalkit.demo("my-demo")
    >>> [str(attempt.holdout.outcome) for attempt in made.attempts]
    ['not_graduated', 'graduated']
    """
    root, files = Path(directory), files_under(BUNDLE, "protocols/**/*.toml", "example/*", "example/orders/*")
    for name, data in files.items():
        if (root / name).is_file() and (root / name).read_bytes() != data:
            raise BadInputError(
                f"{root / name} is there already, and differs from the example's file of that name. The demo "
                "overwrites nothing, so name a new folder: `evalkit demo DIR`."
            )
    # A split follows from its registration, so a new one would move items that a judge was developed on
    # into the hold-out.
    for study in _DEVELOPED:
        files |= _first_round(study)
    started = lay_out(root, files)
    _pin(root, "support", "example")
    return Demo(
        **dict(started),
        calibration=_warning(root),
        attempts=tuple(_attempt(root, study, judge) for study, judge in _DEVELOPED.items()),
        baseline=_pin(root, "orders", "example/orders"),
        week=_week(root),
    )


def _first_round(study: str) -> dict[str, bytes]:
    """Its records and its lines. The demo draws and labels any later round itself."""
    registration, packed = (
        min(BUNDLE.glob(f"reports/*-{kind}-{study}-{'?' * 16}")) for kind in ("registration", "pack")
    )
    ids = json.loads((packed / DIGESTS).read_bytes())
    return files_under(BUNDLE, f"reports/{registration.name}/*", f"reports/{packed.name}/*") | {
        name: b"".join(line for line in data.splitlines(keepends=True) if json.loads(line)["task_id"] in ids)
        for name, data in files_under(BUNDLE, f"labels/{study}/*.jsonl").items()
    }


def _week(root: Path) -> Calibration:
    study, folder = [*_DEVELOPED][-1], root / "example" / "orders"
    if len(Study(Workspace(root), study).rounds) == 1:
        pack(study, folder / "week-1.jsonl", sample=40, round="week-1", workspace=root)
    import_labels(study, folder / "week-1-labels.csv", workspace=root)
    return calibrate(study, judges=_DEVELOPED[study], workspace=root)


def _attempt(root: Path, study: str, judge: str) -> Attempt:
    first = try_judge(study, workspace=root)
    better = try_judge(study, judge=judge, against=first.judge, workspace=root)
    # A report takes seconds, so only the last study gets one.
    holdout = calibrate(study, judges=judge, notebook=study == [*_DEVELOPED][-1], workspace=root)
    return Attempt(first_try=first, better_try=better, holdout=holdout)


def _warning(root: Path) -> Calibration:
    study = "support-answers"
    labels = BUNDLE / "labels" / study
    register(study, workspace=root)
    pack(study, labels / "pack.jsonl", workspace=root)
    for annotator in ("first-pass", "second-pass"):
        import_labels(study, labels / f"{annotator}.jsonl", workspace=root)
    import_labels(study, labels / "resolutions" / "resolver.jsonl", resolutions=True, workspace=root)
    return calibrate(study, verdicts=root / "example" / "verdicts.csv", workspace=root)


def _pin(root: Path, suite: str, folder: str) -> Pin:
    # A second demo in this folder must not move a baseline that the user has pinned since.
    if pin := current_pins(Ledger(Workspace.find(root)), suite).get(("agent", _SUBJECT)):
        return pin
    publish(suite, root / folder / "cases.csv", workspace=root)
    first = run(suite, root / folder / "baseline.csv", subject=_SUBJECT, workspace=root)
    return baseline(first.id, workspace=root)
