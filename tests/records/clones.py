"""Wrong clocks, and merges without git's cost."""

import shutil
import sys
from contextlib import contextmanager
from datetime import datetime, timedelta

import pytest


@contextmanager
def clock(hours):
    """evalkit's clock, that many hours fast."""

    class Skewed(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(hours=hours)

    with pytest.MonkeyPatch.context() as patch:
        for name, module in list(sys.modules.items()):
            if name.startswith("evalkit.") and vars(module).get("datetime") is datetime:
                patch.setattr(module, "datetime", Skewed)
        yield


def merge(source, target):
    """What git does with records, and with lines under `merge=union`."""
    shutil.copytree(source / "reports", target / "reports", dirs_exist_ok=True)
    for theirs in source.glob("labels/*/*.jsonl"):
        ours = target / theirs.relative_to(source)
        both = ours.read_bytes() + theirs.read_bytes()
        ours.write_bytes(b"".join(dict.fromkeys(both.splitlines(keepends=True))))
    return target
