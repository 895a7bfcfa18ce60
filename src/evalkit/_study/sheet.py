"""How a sheet spells ids and preferences, so that `import` can tell what each row meant."""

from evalkit._readers.cells import CellError
from evalkit._study.items import Item
from evalkit._study.study import Study
from evalkit._values.digest import digest

SIDE_WORDS = "left, right or tie"


def id_in_sheet(study: Study, task_id: str) -> str:
    """An id that a spreadsheet would change, or take for another, goes under an alias."""
    twins = {f"'{task_id}", task_id.removeprefix("'")} - {task_id}
    is_safe = task_id.isprintable() and not any(twin in study.items for twin in twins)
    return task_id if is_safe else _alias(task_id)


def ids_in_sheets(study: Study) -> dict[str, str]:
    """The id that each spelling means. In a CSV file, an apostrophe keeps an id from being a formula."""
    spelled = {spelling: key for key in study.items for spelling in (f"'{key}", _alias(key))}
    return spelled | {key: key for key in study.items}


def _alias(task_id: str) -> str:
    return f"item-{digest(task_id)[:16]}"


def outputs_by_side(swapped: bool) -> dict[str, str]:
    """The preference that each answer means."""
    left, right = "ba" if swapped else "ab"
    return {"left": left, "right": right, "tie": "tie"}


def sides_code(item: Item, swapped: bool) -> str:
    """Says which output is on the left of a row, whoever fills it in, and only to one who has the pack."""
    return f"s{digest([item.fingerprint, swapped])[:10]}"


def original_label(study: Study, task_id: str, word: str, sides: str | None) -> str:
    """A preference as a, b or tie. `sides` is the row's code, or None in a table that is no sheet."""
    side = {"1": "left", "2": "right", "3": "tie"}.get(word.removesuffix(".0"), word.lower())
    if sides is None:
        if word.lower() in ("left", "right"):
            raise CellError(
                "names a side, but without the sheet's sides column nobody knows which output stood there. "
                "Put that column back."
            )
        return word
    orders = {sides_code(study.items[task_id], swapped): swapped for swapped in (False, True)}
    if sides not in orders:
        raise CellError(
            "cannot be read, because this row's sides cell, which says which output is on the left, was "
            "changed. Copy the cell back from a fresh `evalkit template`."
        )
    if (label := outputs_by_side(orders[sides]).get(side)) is None:
        raise CellError(f"names no side, and this sheet hides which output is which. Write {SIDE_WORDS}.")
    return label
