"""Gathering verdicts: those that stand, those in files, and those that have yet to be asked for."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from evalkit._judges import Fault, Grading, JudgeSettings, Usage, Verdict, grade
from evalkit._judges.recorded import MISSING, Given, given_verdicts
from evalkit._readers import Table
from evalkit._scales import Point
from evalkit._study.calibration.history import earlier_verdicts
from evalkit._study.calibration.rows import Kept
from evalkit._study.criterion import Criterion
from evalkit._study.masking import was_altered
from evalkit._study.rounds import unmarked
from evalkit._study.standing.cache import trusted_since
from evalkit._study.study import Study
from evalkit._values.errors import BadInputError
from evalkit._values.wording import count, some

OUTAGES = (Fault.missing, Fault.unavailable, Fault.timed_out)
_FEW_FAULTS = 0.2


class _AnyId:
    """A pool's undrawn items are not stored, so their ids cannot be told from unknown ones."""

    def __contains__(self, task_id: object) -> bool:
        return True


def read_verdicts(
    study: Study, criterion: Criterion, tables: Sequence[Table], expected: Sequence[str]
) -> dict[str, dict[str, Given]]:
    """The files' verdicts on the pack's items, by judge and id."""
    made = any(table.ids_made for table in tables)
    known = _AnyId() if made or study.pilot or any(one.draw for one in study.rounds) else study.items
    people = study.protocol.humans
    given = given_verdicts(
        tables, "task_id", known, expected, scale=criterion.scale, criterion=criterion.name, people=people
    )
    ids = {key: key for key in study.items} | (study.by_made_id if made else {})
    given = {
        name: {ids[key]: one for key, one in found.items() if key in ids} for name, found in given.items()
    }
    for name in expected:
        for task_id, entry in given.get(name, {}).items():
            output = study.items[task_id].output
            if output is not None and not was_altered(output):
                entry.check_output(output)
    return given


class Verdicts:
    """One identity's verdicts on one criterion. Judges with one identity are one, whatever their names."""

    def __init__(
        self, study: Study, criterion: Criterion, settings: JudgeSettings, gold: Mapping[str, Point]
    ) -> None:
        self.study, self.criterion = study, criterion
        self.settings, self.identity, self.gold = settings, settings.identity(), gold
        self.earlier = earlier_verdicts(study, self.identity, criterion)
        # If two branches each rolled the dice, the wrong answer stands.
        self.kept = {
            key: min(found.values(), key=lambda kept: kept.verdict.point == gold.get(key))
            for key, found in self.earlier.verdicts.items()
        }
        # These do not stand unless they are tolerated, so that the next calibration can ask again.
        self.faults: dict[str, Verdict] = {}
        self.grading = Grading(verdicts=(), usage=Usage())

    @property
    def pending(self) -> list[str]:
        return [key for key in self.gold if key not in self.kept]

    def take(self, name: str, given: Mapping[str, Given]) -> None:
        """A recorded judge's."""
        misread = self.earlier.misread
        drawn = {
            key: group.verdict
            for one in self.study.rounds
            if given
            and one.draw
            and one.draw.identity == self.identity.id
            and one.was_drawn_on(self.criterion)
            for key, group in one.drawn.items()
        }
        for key, entry in given.items():
            if self.settings.is_live:
                raise entry.error(
                    f'evalkit calls the judge "{name}" itself, so its verdicts cannot come from a file. '
                    "Remove its rows, or leave out --verdicts."
                )
            point, before = entry.verdict.point, [*self.earlier.verdicts.get(key, ())]
            if key in misread and entry.table.corrected and point not in before:
                self.kept[key] = Kept(entry.verdict, read_again=True)
                continue
            if key in self.kept:
                before.append(self.kept[key].verdict.point)
            elif key in drawn:
                before.append(drawn[key])
            if entry.verdict.fault:
                self.faults[key] = entry.verdict
            elif before and point not in before and None not in before:
                raise entry.error(
                    f'this version of the judge "{name}" already gave the item "{key}" a different verdict, '
                    "and there is no second try. If the judge has changed, raise its version in "
                    "protocols/judges.toml."
                )
            else:
                self.kept.setdefault(key, Kept(entry.verdict))
        # A verdict with no id is about a text, which earlier rounds may have too.
        made = {unmarked(key): self.of(key) for key, entry in given.items() if entry.table.ids_made}
        self.kept |= {
            key: Kept(one) for key in self.pending if (one := made.get(unmarked(key))) and not one.fault
        }

    def ask(self) -> None:
        """A live judge, about the items that have no verdict yet."""
        if not self.settings.is_live or not (pending := self.pending) or self.faults:
            return
        self.grading = grade(
            self.settings,
            [self.study.items[key].view() for key in pending],
            cache=self.study.workspace.cache,
            scale=self.criterion.scale,
            keep_reasons=True,
            since=trusted_since(self.study.ledger, self.identity),
        )
        for key, verdict in zip(pending, self.grading.verdicts, strict=True):
            if verdict.fault:
                self.faults[key] = verdict
            else:
                self.kept[key] = Kept(verdict, verdict.at)

    @property
    def files(self) -> dict[str, str]:
        """What a python judge read for its new verdicts, and for those that another study holds."""
        borrowed = (e.judge.files for e in self.earlier.sources.values() if e.record.study != self.study.name)
        return self.grading.files | {name: sha256 for files in borrowed for name, sha256 in files.items()}

    def of(self, key: str) -> Verdict:
        return self.kept[key].verdict if key in self.kept else self.faults.get(key, MISSING)

    def tolerate(self, keys: Iterable[str]) -> None:
        """The faults on these items count as wrong answers, for good."""
        self.kept |= {key: Kept(self.of(key)) for key in keys if key not in self.kept}

    def incurable(self, keys: Collection[str]) -> list[str]:
        """The faults that asking again cannot cure, as when a judge answers all items but a few."""
        faults = {key: fault for key in keys if key not in self.kept and (fault := self.of(key).fault)}
        is_working = len(faults) <= _FEW_FAULTS * len(keys)
        return [
            key for key, fault in faults.items() if fault.is_lasting or (is_working and fault not in OUTAGES)
        ]


def require_credential(name: str, judge: JudgeSettings) -> None:
    judge.ready()
    if not judge.has_credential():
        raise BadInputError(
            f'Judge "{name}" has no credential: set {judge.key_variable}. Nothing was recorded.'
        )


def lacking(name: str, faults: Mapping[str, Verdict]) -> str:
    kinds = Counter(str(verdict.fault).replace("_", " ") for verdict in faults.values())
    listed = ", ".join(f"{n:,} {kind}" for kind, n in kinds.items())
    return f"{name} has no verdict for {count(len(faults), 'item')} ({listed}): {some(faults)}."
