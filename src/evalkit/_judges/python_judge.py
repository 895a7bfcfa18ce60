"""A judge that is a user's own function."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import partial
from typing import Any, NamedTuple

from evalkit._judges.asking import Arrivals
from evalkit._judges.settings import JudgeSettings
from evalkit._judges.showing import POSITIONS, Shown
from evalkit._judges.verdict import Answer, Fault, Verdict
from evalkit._readers.cells import CellError, as_word
from evalkit._scales import Scale
from evalkit._values.digest import digest
from evalkit._values.item_view import ItemView
from evalkit._workspace.stopping import Overdue


class Call(NamedTuple):
    item: ItemView
    key: str


def call_of(shown: Shown, scale: Scale) -> Call:
    item = shown[0]
    if scale.paired:
        first, second = shown
        shared = {name: value for name, value in first if value == getattr(second, name)}
        item = ItemView(**shared | {"output": None, "output_a": first.output, "output_b": second.output})
    return Call(item, digest([item.digest(), scale.name, scale.points]))


def ask_function(
    settings: JudgeSettings, scale: Scale, calls: Mapping[str, Call], sent: set[str]
) -> Arrivals:
    from evalkit._judges.running import outcomes

    def jobs() -> Iterator[tuple[str, Callable[[], Any]]]:
        for key, call in calls.items():
            sent.add(key)
            # A copy, since the function may change the workspace that it is given.
            yield key, partial(judge, call.item.model_copy(deep=True))

    with settings.loaded.imported() as judge:
        for key, outcome in outcomes(jobs(), settings.workers, settings.timeout):
            yield key, _read(outcome, scale, settings.timeout)


def _read(result: Any, scale: Scale, timeout: float) -> Answer:
    """A label, a label and a reason, or a Score, whose class lies in a higher layer."""
    if isinstance(result, Overdue):
        late = f"the function did not return within its timeout of {timeout:g} s"
        return Answer(Verdict(fault=Fault.timed_out), late)
    if isinstance(result, BaseException):
        return Answer(Verdict(fault=Fault.raised), f"the function raised {type(result).__name__}: {result}")
    label, reason, score = result, None, None
    if isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], str | None):
        label, reason = result
    elif all(hasattr(result, name) for name in ("value", "passed", "reason")):
        label, reason, score = result.passed, result.reason, result.value
    # Not a number, since auto() would make the first member a pass, whatever its name.
    if isinstance(label, Enum) and isinstance(label.value, str | bool):
        label = label.value
    with suppress(CellError, ValueError):
        point = scale.parse(as_word(label) or "")
        verdict = Verdict.of(POSITIONS.get(point, point) if scale.paired else point, score)
        return Answer(verdict, "" if reason is None else str(reason))
    wanted = scale.choices + ("" if score is None else ", with a value from 0 to 1")
    return Answer(
        Verdict(fault=Fault.unreadable), f"the function returned {result!r:.80}, but must return {wanted}"
    )
