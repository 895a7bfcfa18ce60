import pytest
import workspaces as w
from loopback import Loopback, shown, verdict

import evalkit


def fair(prompt):
    """Right on the study's items, "answer N", and on the suite's outputs, "right N" or "wrong N"."""
    word, number = shown(prompt).split()[:2]
    return verdict(int(number) % 2 == 0 if word == "answer" else word == "right")


@pytest.fixture
def server():
    with Loopback(fair) as loopback:
        yield loopback


@pytest.fixture
def judged(root, server):
    """Makes a workspace whose suite of 20 cases has a live judge, calibrated, and forgets those calls."""

    def make(*, judge=None, study=None, **settings):
        w.study(root, judges_toml=server.toml("judge", **{"retries": 0} | (judge or {})), **study or {})
        assert evalkit.calibrate("s", notebook=False, workspace=root).outcome == "graduated"
        server.requests.clear()
        return w.suite(
            root, w.cases(20), **{"scorer": "llm_judge", "judge": "judge", "study": "s"} | settings
        )

    return make
