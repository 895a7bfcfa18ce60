"""The commands that make a workspace."""

from pathlib import Path

from evalkit._bundle import BUNDLE
from evalkit._commands.study import calibrate, import_labels, pack, register
from evalkit._commands.suite import baseline, publish, run
from evalkit._errors import BadInputError
from evalkit._ledger import Ledger
from evalkit._overview.starting import Demo, Started, files_under, lay_out
from evalkit._suite.baselines import current_pins
from evalkit._workspace import Location, Workspace

_STUDY, _SUITE = "support-answers", "support"


def init(directory: Location = ".") -> Started:
    """Make an empty workspace, with the notebooks and commented templates. Nothing is overwritten."""
    return lay_out(Path(directory), files_under(Path(__file__).parents[1] / "_templates", "**/*"))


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
