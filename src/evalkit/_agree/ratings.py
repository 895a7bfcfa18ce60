"""Any table of ratings, long or wide, as items × raters."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from unicodedata import normalize

from evalkit._agree.points import LOOK_MISSING, codes_in
from evalkit._readers import Role, Source, Table, read_table
from evalkit._readers.cells import CellError, LoneOne, as_label, quoted, readings
from evalkit._readers.columns import fold
from evalkit._scales import Scale
from evalkit._values.errors import BadInputError
from evalkit._values.wording import count, some

Rating = str | float | None
Unit = tuple[str, str | None]  # an item's id, and its group if it was rated once in each

_NOT_RATERS = {
    "id",
    "family",
    "stratum",
    "cluster",
    "criterion",
    "input",
    "output",
    "reference",
    "rationale",
    "unnamed: 0",
}


@dataclass(frozen=True)
class Sheet:
    """`ids`, `rows`, `groups` and `clusters` have one entry per item. `people` are some of the `raters`."""

    raters: list[str]
    people: list[str]
    ids: list[str]
    rows: list[list[Rating]]
    groups: list[str | None]
    clusters: list[str | None]
    notes: list[str]

    def of_people(self) -> "Sheet":
        columns = [self.raters.index(name) for name in self.people]
        return replace(self, raters=self.people, rows=[[row[i] for i in columns] for row in self.rows])


@dataclass(frozen=True)
class _Reading:
    """How cells become ratings. Only the `people`'s decide what a 1 means, if any are named."""

    level: str
    scale: Scale | None
    people: set[str]
    notes: list[str]
    gating: bool


def names_in(given: Sequence[str] | str | None) -> list[str]:
    names = given.split(",") if isinstance(given, str) else given or ()
    return [name.strip() for name in names if name.strip()]


def read_sheet(
    file: Source,
    *,
    raters: Sequence[str] | None,
    people: Sequence[str],
    level: str,
    scale: Scale | None,
    by: str | None,
    cluster: str | None,
    columns: Mapping[str, str] | None,
    tool: str | None,
    gating: bool,
) -> Sheet:
    required = [*dict.fromkeys(filter(None, [by, cluster]))]
    optional = [name for name in ("task_id", "annotator", "judge", "label") if name not in required]
    table = read_table(
        file,
        role=Role.RATINGS,
        required=required,
        optional=optional,
        columns=columns,
        tool=tool,
        keep_all=True,
    )
    reading = _Reading(level, scale, {*map(fold, people)}, notes := [], gating)
    if by:
        table.groups(by)
    if raters:
        raters = [*raters, *(name for name in people if fold(name) not in map(fold, raters))]
    names_columns = raters is not None and {*map(fold, raters)} <= {*map(fold, table.names)}
    if table.has("label") and (table.has("annotator") or table.has("judge")) and not names_columns:
        if not table.has("task_id"):
            raise BadInputError(
                f'{table.name} has a rating in each row, but no column "task_id" that says which item was '
                "rated. Name that column with --column task_id=NAME."
            )
        who = _who(table)
        ids = _units(table, by, who)
        ratings = _long(table, ids, who, raters, reading)
    else:
        ids = _units(table, by, None)
        ratings = _wide(table, ids, raters, {"task_id", by, cluster}, reading)
    if len(ratings) < 2:
        raise BadInputError(
            f"{table.name} has {count(len(ratings), 'rater')} ({some(ratings)}), and agreement needs two. "
            "Give a table with a column for each rater, or one with the columns task_id, annotator and label."
        )
    names, items = sorted(ratings), [*dict.fromkeys(ids)]
    rows = [[ratings[name].get(item) for name in names] for item in items]
    if all(len(row) - row.count(None) < 2 for row in rows):
        raise BadInputError(
            f"{table.name}: no item was rated by two of {some(names)}. Check that the ids match, "
            "or name the raters' columns with --raters."
        )
    if cluster is None and "cluster" in map(fold, table.names):
        notes.append(
            'The table has a column "cluster", which was not used. If items in one cluster are alike, the '
            "intervals are too narrow: add --cluster cluster."
        )
    clusters = _per_item(table, ids, cluster)
    if any(group for _, group in items):
        notes.append(
            f"An item counts once for each {by} that it was rated on. The overall intervals allow for one "
            "item's ratings being alike."
        )
        clusters = [
            f"in {name}" if name else f"alone {key}" for name, (key, _) in zip(clusters, items, strict=True)
        ]
    chosen = sorted(_chosen(table, people, names, "--people")) if people else []
    return Sheet(names, chosen, [key for key, _ in items], rows, _per_item(table, ids, by), clusters, notes)


def _units(table: Table, by: str | None, who: Sequence[str] | None) -> list[Unit]:
    """What each row rates. Where one rater rates an id in several groups, as on criteria, each is a unit."""
    if not table.has("task_id"):
        return [(table.where(row).rpartition(", ")[2], None) for row in range(len(table))]
    ids = table.ids("task_id")
    rows = [*zip(ids, who or ids, table.words(by) if by else ids, strict=True)]
    if len({*rows}) == len({row[:2] for row in rows}):
        return [(key, None) for key in table.ids("task_id", unique=who is None)]
    first: dict[Unit, int] = {}
    for row, (key, _, group) in enumerate(rows):
        if (earlier := first.setdefault((key, group), row)) != row and who is None:
            cause = f"the item {quoted(key)} already has a row with this {by}, at {table.where(earlier)}."
            raise table.error(row, f"{cause} Remove one of the two rows.")
    return [(key, group) for key, _, group in rows]


def _who(table: Table) -> list[str]:
    """Each row's rater, in one spelling."""
    typed = [a or b or "" for a, b in zip(table.words("annotator"), table.words("judge"), strict=True)]
    if "" in typed:
        raise table.error(
            typed.index(""), "this row names no annotator or judge. Add the name, or remove it."
        )
    spelling = {name.casefold(): name for name in sorted(set(typed))}
    return [spelling[name.casefold()] for name in typed]


def _long(
    table: Table, ids: list[Unit], who: list[str], raters: Sequence[str] | None, reading: _Reading
) -> dict[str, dict[Unit, Rating]]:
    ratings: dict[str, dict[Unit, Rating]] = {name: {} for name in _chosen(table, raters, sorted({*who}))}
    first: dict[tuple[Unit, str], int] = {}
    repeats = 0
    is_person = {name: fold(name) in reading.people for name in {*who}}
    deciding = {*compress(table.words("label"), map(is_person.get, who))}
    for row, rating in enumerate(_ratings(table, ["label"], deciding, reading)["label"]):
        item, name = ids[row], who[row]
        if rating is None or name not in ratings:
            continue
        earlier = first.setdefault((item, name), row)
        if ratings[name].setdefault(item, rating) != rating:
            raise table.error(
                row,
                f"{quoted(name)} already gave the item {quoted(item[0])} a different rating, at "
                f"{table.where(earlier)}. Remove one of the two rows. If they answer different questions, "
                "give --by the column that names the question.",
            )
        repeats += earlier != row
    if repeats:
        reading.notes.append(f"Left out: {count(repeats, 'row')} that only repeated an earlier rating.")
    return ratings


def _wide(
    table: Table,
    ids: list[Unit],
    raters: Sequence[str] | None,
    taken: set[str | None],
    reading: _Reading,
) -> dict[str, dict[Unit, Rating]]:
    names = _chosen(table, raters, [name for name in table.names if name not in taken])
    if raters is None:
        others = [name for name in names if fold(name) in _NOT_RATERS or not any(table.words(name))]
        names = [name for name in names if name not in others]
        if reading.gating and (empty := [quoted(name) for name in others if fold(name) not in _NOT_RATERS]):
            raise BadInputError(
                f"{table.name} has nothing under {some(empty)}, so --min could overlook a judge that gave no "
                "verdict at all. Name the judges' columns with --raters, or remove the empty columns."
            )
        if others:
            reading.notes.append(f"These columns were not read as raters: {some(others)}.")
    deciding = {word for name in names if fold(name) in reading.people for word in table.words(name)}
    ratings = _ratings(table, names, deciding, reading)
    users = Counter(rating for column in ratings.values() for rating in set(column))
    for name, column in ratings.items() if raters is None else ():
        given = [rating for rating in column if rating is not None]
        strange = reading.level == "nominal" and sum(users[x] == 1 for x in given) > len(given) / 2
        # An id under another name has a word or a whole number of its own in every row.
        is_id = len({*given}) == len(table) > 11 and all(isinstance(x, str) or x % 1 == 0 for x in given)
        if (strange and len(names) > 2) or (is_id and not table.has("task_id")):
            raise BadInputError(
                f"{table.name}: the values in column {quoted(name)} do not look like ratings. Name the "
                f"columns that hold ratings with --raters, choosing from {some(names, 20)}."
            )
    return {name: dict(zip(ids, column, strict=True)) for name, column in ratings.items()}


def _chosen(
    table: Table, raters: Sequence[str] | None, present: list[str], flag: str = "--raters"
) -> list[str]:
    chosen: list[str] = []
    for rater in raters or ():
        matches = [rater] if rater in present else [name for name in present if fold(name) == fold(rater)]
        if len(matches) != 1:
            raise BadInputError(
                f"{table.name} has no rater {quoted(rater)}. Choose from {some(present, 20)}."
            )
        if matches[0] in chosen:
            raise BadInputError(f"{flag} names {quoted(rater)} twice. Name each rater once.")
        chosen += matches
    return chosen or present


def _ratings(
    table: Table, names: list[str], deciding: set[str | None], reading: _Reading
) -> dict[str, Sequence[Rating]]:
    words, level, notes = {name: table.words(name) for name in names}, reading.level, reading.notes
    if scale := reading.scale:
        spelled = [*(float(point) if scale.ordered else scale.word(point) for point in scale.points), None]
        return {name: [spelled[code] for code in codes_in(table, name, words[name], scale)] for name in names}
    categories = _categories({word for column in words.values() for word in column if word}, deciding)
    for name, column in words.items():
        if any(isinstance(word, LoneOne) and categories[word] == "pass" for word in column):
            raise BadInputError(
                f"{table.name}: {quoted(name)} gave nothing but 1, which could mean a pass or the lowest "
                "rating of a scale. If 1 means a pass, add --column pass=1. If it is a rating, list the "
                "scale, as in --scale 1,2,3,4,5."
            )
    if level != "nominal":
        if {*categories.values()} <= {"pass", "fail"}:
            return {name: [None if x is None else float(x) for x in table.labels(name)] for name in names}
        return {name: table.numbers(name, low=0 if level == "ratio" else None) for name in names}
    spellings: dict[str, list[str]] = {}
    for word, category in sorted(categories.items()):
        spellings.setdefault(category, []).append(quoted(word))
    notes.append(f"The ratings were read as these categories: {some(map(quoted, spellings), 12)}.")
    for category, typed in spellings.items():
        if len(typed) > 1:
            notes.append(f"These spellings were read as one category: {some(typed, 10)}.")
        if category in LOOK_MISSING:
            notes.append(
                f"{typed[0]} is counted as a category. If it means no rating, leave those cells empty."
            )
    return {name: [word and categories[word] for word in column] for name, column in words.items()}


def _categories(words: set[str], deciding: set[str | None]) -> dict[str, str]:
    """Each word's category, whatever its case, spacing or way of writing a number or a pass."""
    numbers = {word: next(iter(readings(word).values()), None) for word in words}
    # Beside 2 and 3, a 1 is a point on a scale and not a pass.
    on_a_scale = any(numbers.get(word or "") not in (None, 0, 1) for word in deciding or words)
    categories = {}
    for word, number in numbers.items():
        categories[word] = (
            " ".join(normalize("NFKC", word).casefold().split())
            if number is None
            else f"{number:z}".removesuffix(".0")
        )
        if number is None or not on_a_scale:
            with suppress(CellError):
                categories[word] = "pass" if as_label(categories[word]) else "fail"
    return categories


def _per_item(table: Table, ids: list[Unit], column: str | None) -> list[str | None]:
    known: dict[Unit, str | None] = dict.fromkeys(ids)
    for row, word in enumerate(table.words(column) if column else ()):
        earlier = known[ids[row]]
        if word and earlier and word != earlier:
            raise table.error(
                row,
                f"{column} is {quoted(word)}, but {quoted(earlier)} in an earlier row for "
                f"{quoted(ids[row][0])}. An item can have only one {column}, so make the rows match.",
            )
        known[ids[row]] = earlier or word
    return [*known.values()]
