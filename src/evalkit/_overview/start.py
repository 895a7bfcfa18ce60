"""Laying out a new workspace, without overwriting anything."""

from collections.abc import Mapping
from pathlib import Path

from evalkit._bundle import BUNDLE
from evalkit._errors import BadInputError
from evalkit._ledger import Ledger
from evalkit._ledger.files import drafted, move
from evalkit._result import Result
from evalkit._study.calibration.result import Calibration
from evalkit._study.calibration.run import calibrate
from evalkit._study.import_labels import import_labels
from evalkit._study.pack import pack
from evalkit._study.register import register
from evalkit._suite.baseline import baseline, current_pins
from evalkit._suite.gate import run
from evalkit._suite.publish import publish
from evalkit._workspace import Location, Workspace


class Started(Result):
    """A workspace's files: those that were `created`, and those that were there and were `kept`."""

    workspace: str
    created: tuple[str, ...]
    kept: tuple[str, ...]


class Demo(Started):
    """A workspace with the worked example, calibrated."""

    calibration: Calibration


def files_under(root: Path, *patterns: str) -> dict[str, bytes]:
    paths = sorted(path for pattern in patterns for path in root.glob(pattern) if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def lay_out(folder: Path, own: Mapping[str, bytes]) -> Started:
    """Write the notebooks, git's settings and `own`."""
    for place in (folder, *folder.parents):
        if place.is_file():
            raise BadInputError(f"{place} is a file. Name a folder, new or not.")
    files = files_under(BUNDLE, "notebooks/*.ipynb") | {
        ".gitignore": b".evalkit/\n.ipynb_checkpoints/\n",
        **own,
    }
    # Union merges let people label in separate clones. An existing .gitattributes is left alone.
    rule, attributes = b"labels/**/*.jsonl merge=union", folder / ".gitattributes"
    if attributes.exists() and rule not in attributes.read_bytes():
        files["labels/.gitattributes"] = b"*.jsonl merge=union\n"
    else:
        files[".gitattributes"] = rule + b"\n"
    kept = [name for name in files if (folder / name).exists()]
    (folder / "protocols").mkdir(parents=True, exist_ok=True)
    for name in files.keys() - kept:
        with drafted(files[name], Workspace(folder).scratch()) as draft:
            move(draft, folder / name)
    return Started(
        workspace=str(folder), created=tuple(sorted(files.keys() - kept)), kept=tuple(sorted(kept))
    )


def init(directory: Location = ".") -> Started:
    """Make an empty workspace, with the notebooks and commented templates. Nothing is overwritten."""
    return lay_out(Path(directory), files_under(Path(__file__).parents[1] / "_templates", "**/*"))


_STUDY, _SUITE = "support-answers", "support"


def demo(directory: Location = "evalkit-demo") -> Demo:
    """Make a workspace with the worked example: calibrated, and with a baseline. Nothing is overwritten."""
    root, labels = Path(directory), BUNDLE / "labels" / _STUDY
    files = files_under(BUNDLE, "protocols/**/*.toml", "example/*")
    for name, data in files.items():
        if (root / name).is_file() and (root / name).read_bytes() != data:
            raise BadInputError(
                f"{root / name} is there already, and is not the example's. Name a new folder."
            )
    started = lay_out(root, files)
    register(_STUDY, workspace=root)
    pack(_STUDY, labels / "pack.jsonl", workspace=root)
    for annotator in ("first-pass", "second-pass"):
        import_labels(_STUDY, labels / f"{annotator}.jsonl", workspace=root)
    import_labels(_STUDY, labels / "resolutions" / "resolver.jsonl", resolutions=True, workspace=root)
    # A second demo in this folder must not move a baseline that the user has pinned since.
    if not current_pins(Ledger(Workspace.find(root)), _SUITE):
        publish(_SUITE, root / "example" / "cases.csv", workspace=root)
        first = run(_SUITE, root / "example" / "baseline.csv", subject="support-agent", workspace=root)
        baseline(first.id, workspace=root)
    calibration = calibrate(_STUDY, verdicts=root / "example" / "verdicts.csv", workspace=root)
    return Demo(**dict(started), calibration=calibration)
