"""Which of a table's columns are the ones asked for, and which row names them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from enum import StrEnum
from statistics import median_high

from evalkit._readers import limits
from evalkit._readers.cells import encodable, quoted
from evalkit._values.errors import BadInputError

ID_COLUMNS = ("task_id", "case_id")

_SHOWN = ("input", "output", "output_a", "output_b", "reference", "transcript", "workspace")
_LONGEST_NAME = 300
_JOINERS = re.compile(r"(?<=\w)[\s_-]+(?=\w)|[\ufeff\u200b]")
# Columns that mark its JSON-MIN and CSV exports, which write their own `id` over the user's, and its JSON.
_LABEL_STUDIO = ({"annotationid", "leadtime"}, {"annotationid", "createdat"}, {"annotations", "data"})


class Role(StrEnum):
    """What a table is for."""

    ITEMS = "items"
    LABELS = "labels"
    VERDICTS = "verdicts"
    CASES = "cases"
    OUTPUTS = "outputs"
    SIGNALS = "signals"
    RATINGS = "ratings"


def fold(name: str) -> str:
    """`Task ID`, `taskId` and `task_id` are one name."""
    return _JOINERS.sub("", name).strip().casefold()


@dataclass(frozen=True)
class Request:
    """What a command wants of the table called `name`."""

    name: str
    role: Role
    required: Sequence[str]
    optional: Sequence[str]
    mapping: Mapping[str, str]
    keep_all: bool
    lenient: bool
    trials: bool

    @property
    def private(self) -> bool:
        """Whether the table may hold candidate outputs, so that no message may quote from it."""
        return self.role in (Role.OUTPUTS, Role.SIGNALS)

    @property
    def shown(self) -> tuple[str, ...]:
        """The columns from which a required id can be made."""
        return ("input",) if "case_id" in self.required else _SHOWN if "task_id" in self.required else ()

    def error(self, place: str, cause_and_way_out: str) -> BadInputError:
        return BadInputError(f"{self.name}, {place}: {cause_and_way_out}")

    def check_rows(self, count: int) -> None:
        if count > limits.ROWS:
            raise BadInputError(f"{self.name} is over the limit of {limits.ROWS:,} rows. Split the file.")

    def spellings(self, ours: str) -> list[str]:
        """The names under which a column is looked for, best first."""
        own = [ours, "id"] if ours in ID_COLUMNS else [ours]
        return [self.mapping[name] for name in own if name in self.mapping][:1] + own

    def found(self, row: Sequence[str]) -> list[str]:
        """The wanted columns that this row would name if it were the header."""
        names = {fold(cell) for cell in row if len(cell) <= _LONGEST_NAME}
        wanted = dict.fromkeys([*self.required, *self.optional, *self.shown])
        return [ours for ours in wanted if any(fold(name) in names for name in self.spellings(ours))]

    def fits(self, row: Sequence[str]) -> bool:
        return set(self.required) <= set(self.found(row))

    def header_row(self, rows: Sequence[Sequence[str]]) -> int | None:
        """The header among a sheet's first rows; failing that, the row most like one."""
        filled = {i: [n for n, cell in enumerate(row) if cell.strip()] for i, row in enumerate(rows)}
        filled = {i: cells for i, cells in filled.items() if cells}
        if not filled:
            return None
        # Where names don't tell, a title is known by being narrower than the table.
        last = median_high(cells[-1] for cells in filled.values())
        wide = [i for i, cells in filled.items() if cells[-1] >= last and len(cells) > min(1, last)]
        if not self.required:
            return (wide or [*filled])[0]
        fitting = next((i for i in filled if self.fits(rows[i])), None)
        return max([*wide, *filled], key=lambda i: len(self.found(rows[i]))) if fitting is None else fitting

    def choose(self, header: Sequence[str], advice: str = "") -> dict[str, int]:
        """The position of each column to keep, under our name for it."""
        if len(header) > limits.COLUMNS:
            raise BadInputError(
                f"{self.name} is over the limit of {limits.COLUMNS:,} columns. Remove those you do not need."
            )
        kept: dict[str, int] = {}
        wanted, every = [*self.required, *self.optional], self.keep_all
        for ours in wanted:
            if (position := self._position(ours, header)) is not None:
                kept[ours] = position
            elif ours in ID_COLUMNS and ours in self.required and self._can_make_ids(header):
                wanted += self.shown
                every = True
            # Verdicts may be in a column for each judge.
            elif ours in self.required and (ours, self.role) != ("label", Role.VERDICTS):
                way_out = f"Add that column or, if it has another name, pass --column {ours}=NAME.{advice}"
                if ours in ID_COLUMNS:
                    texts = " or ".join(self.shown[:2])
                    way_out += f" Or add the {texts} of each row, and evalkit makes the ids from that text."
                raise self.lacks(ours, header, way_out)
        taken = set(kept.values())
        for position, name in enumerate(encodable(cell.strip()) for cell in header):
            if every and name and position not in taken:
                if name in kept and self.keep_all and self.role is not Role.VERDICTS:
                    raise self._twice(name, kept[name], position)
                # The same name to `fold`, so that whoever wants the column finds both.
                kept[name + " " * position * (name in kept)] = position
        return dict(sorted(kept.items(), key=lambda entry: entry[1]))

    def _can_make_ids(self, header: Sequence[str]) -> bool:
        found = self.found(header)
        # A mapping that is meant for another of the command's files still says that the user has ids.
        return any(name in found for name in self.shown) and self.mapping.keys().isdisjoint(
            [*ID_COLUMNS, "id"]
        )

    def _position(self, ours: str, header: Sequence[str]) -> int | None:
        spellings, folded = self.spellings(ours), [*map(fold, header)]
        for rank, name in enumerate(spellings):
            mapped = rank == 0 and spellings[1:2] == [ours]
            matches = [n for n, cell in enumerate(folded) if cell == fold(name)]
            matches = [n for n in matches if mapped and header[n].strip() == name] or matches
            if len(matches) > 1:
                raise self._twice(name, *matches[:2])
            rival = next((other for other in ID_COLUMNS if fold(other) in folded), None)
            if matches and rival and name == "id" != ours and not mapped:
                raise BadInputError(
                    f'{self.name}: the columns "id" and "{rival}" could both be the {ours}. '
                    f"Choose with --column {ours}=id or --column {ours}={rival}."
                )
            if matches and name == "id" and not mapped and self.role is not Role.RATINGS:
                self._refuse_label_studios_id(ours, {*folded})
            if matches:
                return matches[0]
            if mapped and not self.lenient:
                raise self.lacks(name, header, f"Correct the name after = in --column {ours}={name}.")
        return None

    def _refuse_label_studios_id(self, ours: str, folded: set[str]) -> None:
        if any(marks <= folded for marks in _LABEL_STUDIO):
            raise BadInputError(
                f'{self.name} looks like a Label Studio export, whose "id" is Label Studio\'s own task '
                "number and not your item's id. Export as JSON (not JSON-MIN or CSV) and read that with "
                f"--from label-studio, or name the column that has your ids with --column {ours}=NAME."
            )

    def _twice(self, name: str, first: int, second: int) -> BadInputError:
        columns = f"columns {first + 1} and {second + 1}"
        return BadInputError(f"{self.name}: {columns} are both called {quoted(name)}. Rename or remove one.")

    def lacks(self, name: str, header: Sequence[str], way_out: str) -> BadInputError:
        # In a file that lacks its header, these names are the first row's cells.
        names = [] if self.private else [quoted(cell.strip()) for cell in header if cell.strip()]
        has = f" (it has {', '.join(names[:20])}{', …' if names[20:] else ''})" if names else ""
        near = "".join(f"Did you mean {x}? " for x in get_close_matches(quoted(name), names, 1, cutoff=0.7))
        return BadInputError(f'{self.name} has no column "{name}"{has}. {near}{way_out}')
