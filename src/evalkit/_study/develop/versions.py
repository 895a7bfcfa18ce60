"""A judge's earlier tries. They lie under `.evalkit/`, and are no evidence.

A version is its verdicts: running old code again would not give them back once a constant, a file or a
model has changed.
"""

from contextlib import suppress
from datetime import UTC, datetime

from pydantic import ValidationError

from evalkit._judges import Verdict
from evalkit._study.criterion import Criterion
from evalkit._study.develop.result import TriedJudge, Version
from evalkit._study.study import Study
from evalkit._values.digest import digest
from evalkit._workspace.files import drafted, move

PREVIOUS = "previous"


class Kept(Version):
    judge: str
    number: int
    verdicts: dict[str, Verdict]


class Versions:
    """Of all the judges that were tried on one criterion, by name, with the latest last."""

    def __init__(self, study: Study, criterion: Criterion) -> None:
        self._scratch = study.workspace.scratch()
        self.folder = self._scratch / "tries" / digest([study.name, criterion.name, criterion.scale.points])
        found = []
        for path in self.folder.glob("*.json"):
            with suppress(ValidationError):
                found.append(Kept.model_validate_json(path.read_bytes()))
        self.kept = {one.name: one for one in sorted(found, key=lambda one: one.at)}

    def of(self, judge: str) -> list[Kept]:
        return [one for one in self.kept.values() if one.judge == judge]

    def previous(self, verdicts: dict[str, Verdict]) -> Kept | None:
        """The latest that said something else of one of these items."""
        others = (
            x for x in self.kept.values() if any(v != x.verdicts.get(k, v) for k, v in verdicts.items())
        )
        return max(others, key=lambda one: one.at, default=None)

    def keep(self, judge: str, verdicts: dict[str, Verdict], found: TriedJudge) -> Kept:
        """Under the judge's next number, unless it has given just these verdicts before."""
        following = max((one.number for one in self.of(judge)), default=0) + 1
        number = next((one.number for one in self.of(judge) if one.verdicts == verdicts), following)
        named = {"name": f"{judge}@{number}", "judge": judge, "number": number}
        kept = Kept(**dict(found) | named, at=datetime.now(UTC), verdicts=verdicts)
        with drafted(kept.model_dump_json(exclude_defaults=True).encode(), self._scratch) as draft:
            move(draft, self.folder / f"{digest(kept.name)}.json")
        return kept
