"""Which records a record had seen. This, and no clock, says what came after what.

An id's time is a logical clock (Lamport, CACM 1978): later than that of every record in sight. So ids
sort in an order that never contradicts what was seen, but only links prove that one record saw another.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from evalkit._ledger import folder as layout


class Links(NamedTuple):
    """The records that one names. `complete` if they lead to all of its kind that it had seen."""

    earlier: tuple[str, ...] = ()
    complete: bool = True

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> "Links":
        return cls((*fields["parents"], *fields.get("saw", ())), "saw" in fields)


class Order:
    """Questions about ids. A record that is absent or damaged proves nothing, so a path ends there."""

    def __init__(self, links: Callable[[str], Links]) -> None:
        self._links = links

    def saw(self, later: str, earlier: str) -> bool:
        if earlier >= later:
            return False
        if earlier in self._reached([later], towards=[earlier]):
            return True
        # Records without `saw` linked only within their study or suite. Across them, time is all there is.
        apart = layout.slug_of(later) != layout.slug_of(earlier)
        return apart and not (self._links(later).complete or self._links(earlier).complete)

    def heads(self, records: Iterable[str]) -> list[str]:
        among = set(records)
        return sorted(among - self._reached(among, towards=among)) if len(among) > 1 else list(among)

    def _reached(self, starts: Iterable[str], towards: Iterable[str]) -> set[str]:
        """What `starts` lead to. Older records and other kinds than those in question stay unopened."""
        waiting, oldest = list(starts), min(towards)
        kinds, reached = set(map(layout.kind_of, [*waiting, *towards])), set()
        while waiting:
            for record in self._links(waiting.pop()).earlier:
                if record >= oldest and record not in reached and layout.kind_of(record) in kinds:
                    reached.add(record)
                    waiting.append(record)
        return reached
