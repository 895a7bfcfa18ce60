"""A judge that is a user's own function."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, NamedTuple

from evalkit._judges.settings import JudgeSettings
from evalkit._judges.showing import POSITIONS, Shown
from evalkit._judges.verdict import Answer, Fault, NoVerdictError, Verdict
from evalkit._readers.cells import CellError, as_word
from evalkit._scales import Scale
from evalkit._values.digest import digest
from evalkit._values.item_view import ItemView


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


@contextmanager
def function_session(settings: JudgeSettings, scale: Scale) -> Iterator[Callable[[Call], Answer]]:
    judge = settings.loaded
    # A copy, since the function may change the workspace that it is given.
    yield lambda call: _read(_run(judge, call.item.model_copy(deep=True), settings.timeout), scale)


def _run(function: Callable[[ItemView], Any], item: ItemView, seconds: float) -> Any:
    ending: SimpleQueue[Any] = SimpleQueue()

    def run() -> None:
        try:
            result = function(item)
            if inspect.iscoroutine(result):
                import asyncio

                result = asyncio.run(result)
            ending.put(result)
        except BaseException as error:
            ending.put(NoVerdictError(Fault.raised, f"the function raised {type(error).__name__}: {error}"))

    thread = Thread(target=run, daemon=True)
    thread.start()
    with suppress(Empty):
        if isinstance(result := ending.get(timeout=seconds), NoVerdictError):
            raise result
        return result
    import ctypes

    # Otherwise an endless loop would keep a kernel busy for good. A blocked call ends when it returns.
    ctypes.pythonapi.PyThreadState_SetAsyncExc(
        ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit)
    )
    raise NoVerdictError(Fault.timed_out, f"the function did not return within its timeout of {seconds:g} s")


def _read(result: Any, scale: Scale) -> Answer:
    """A label, a label and a reason, or a Score, whose class lies in a higher layer."""
    label, reason, score = result, "", None
    if isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], str):
        label, reason = result
    elif all(hasattr(result, name) for name in ("value", "passed", "reason")):
        label, reason, score = result.passed, str(result.reason), result.value
    with suppress(CellError, ValueError):
        point = scale.parse(as_word(label) or "")
        return Answer(Verdict.of(POSITIONS.get(point, point) if scale.paired else point, score), reason)
    wanted = scale.choices + ("" if score is None else ", with a value from 0 to 1")
    raise NoVerdictError(Fault.unreadable, f"the function returned {result!r:.80}, and not {wanted}")
