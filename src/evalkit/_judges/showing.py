"""What a judge is shown of each item. Two outputs are shown in both orders, as judges favour a position."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from evalkit._judges.verdict import Answer, Verdict
from evalkit._scales import Point, Scale
from evalkit._values.item_view import ItemView

R = TypeVar("R")
Shown = tuple[ItemView, ...]

POSITIONS: dict[Point, Point] = {"a": "first", "b": "second"}
# The output that a position names, in the orders ab and ba.
_NAMED: dict[Point | None, str] = {"first": "ab", "second": "ba"}


def sides(view: ItemView, scale: Scale) -> Shown:
    """The view, or for a preference one view for each of its outputs."""
    if not scale.paired:
        return (view,)
    return tuple(view.model_copy(update={"output": output}) for output in (view.output_a, view.output_b))


class Showings:
    """Makes a request of each showing, and one verdict of the answers about an item."""

    def __init__(
        self,
        views: Sequence[ItemView | Shown],
        scale: Scale,
        on_answer: Callable[[int, Answer], None] = lambda *_: None,
    ) -> None:
        self._on_answer = on_answer
        self._showings: list[tuple[int, Shown]] = []
        self._orders: dict[int, dict[int, Answer]] = {}
        self._settled: dict[int, Answer] = {}
        for index, view in enumerate(views):
            shown = view if isinstance(view, tuple) else sides(view, scale)
            if not scale.paired:
                self._showings.append((index, shown))
            elif shown[0] == shown[1] and has_work(shown[0]):
                self._settle(index, Answer(Verdict(label="tie"), "the two outputs are the same"))
            else:
                self._showings += [(index, shown), (index, shown[::-1])]

    def requests(self, make: Callable[[Shown], R]) -> list[R | None]:
        return [make(shown) if all(map(has_work, shown)) else None for _, shown in self._showings]

    def take(self, place: int, answer: Answer) -> None:
        index, shown = self._showings[place]
        orders = self._orders.setdefault(index, {})
        orders[place] = answer
        if len(orders) == len(shown):
            self._settle(index, _of_both(*map(orders.pop, sorted(orders))) if shown[1:] else answer)

    @property
    def answers(self) -> list[Answer]:
        return [self._settled[index] for index in range(len(self._settled))]

    def _settle(self, index: int, answer: Answer) -> None:
        self._settled[index] = answer
        self._on_answer(index, answer)


def has_work(view: ItemView) -> bool:
    """Whether there is anything to grade. An empty output is work, and bad work."""
    return view.output is not None or bool(view.transcript or view.workspace)


def _of_both(ab: Answer, ba: Answer) -> Answer:
    if faulty := next((answer for answer in (ab, ba) if answer.verdict.fault), None):
        return faulty
    first, second = (_NAMED.get(x.verdict.label, ("tie", "tie"))[n] for n, x in enumerate((ab, ba)))
    at = min(filter(None, (ab.verdict.at, ba.verdict.at)), default=None)
    known = {"served_model": ab.verdict.served_model, "at": at}
    verdict = Verdict.of_orders(first, second).model_copy(update=known)
    return Answer(verdict, ba.reason and ab.reason and f"With a first: {ab.reason} With b first: {ba.reason}")
