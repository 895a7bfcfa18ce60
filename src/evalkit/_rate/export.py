"""The result of `rate` as a file."""

from pathlib import Path

from evalkit._rate import views
from evalkit._rate.result import Rates
from evalkit._rendering.blocks import Listing, Text, printable
from evalkit._rendering.markdown import as_markdown
from evalkit._rendering.spreadsheet import Cell, write_sheet
from evalkit._study.views.figures import figure_name
from evalkit._values.errors import BadInputError
from evalkit._workspace import Location
from evalkit.stats import Estimate

_HEADER = ("round", "group", "minus", "of", "n", "labelled", "judged", "value", "low", "high", "reason")
_TEX = {ord(c): f"\\{c}" for c in "&%$#_{}"} | {ord(c): f"{{{c}}}" for c in "[]*"}
_TEX |= str.maketrans({"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"})
_TEX |= str.maketrans({"<": "$<$", ">": "$>$", "|": "$|$", "−": "$-$", "\n": " "})


def write_export(result: Rates, file: Location) -> None:
    path = Path(file)
    if (suffix := path.suffix.lower()) not in (".csv", ".md", ".tex") or not path.parent.is_dir():
        raise BadInputError(
            f"--export cannot write {file}. Name a .csv, .md or .tex file in a folder that exists."
        )
    if suffix == ".csv":
        write_sheet(path, _HEADER, _rows(result))
        return
    figure = figure_name(result.its_scale)
    captions = (
        f"The true {figure} is estimated from the labelled items, each weighted by the size of its group and "
        f"verdict. {' '.join(views.notes(result))}",
        f"Differences between groups in the true {figure}, not adjusted for multiple comparisons.",
    )
    tables = [
        pair
        for pair in zip((views.figures(result), views.differences(result)), captions, strict=True)
        if pair[0].rows
    ]
    if suffix == ".md":
        text = as_markdown(block for table, caption in tables for block in (table, Text(caption)))
    else:
        text = "\n".join(_as_tex(table, caption) for table, caption in tables)
    path.write_text(text, encoding="utf-8")


def _rows(result: Rates) -> list[list[Cell]]:
    """A difference is the row of a `group` with another under `minus`."""
    own = "mean" if result.ordered else "pass_rate"
    rows: list[tuple[list[Cell], Estimate]] = [
        (
            [
                r.round,
                r.group,
                None,
                r.category or own,
                r.n,
                r.labelled,
                r.judged.value if r.judged else None,
            ],
            r.true,
        )
        for r in result.figures()
    ]
    for one in result.rounds:
        rows += [
            ([one.name, d.a, d.b, d.of, None, d.difference.n, None], d.difference) for d in one.differences
        ]
    return [[*cells, e.value, e.low, e.high, e.reason] for cells, e in rows]


def _as_tex(table: Listing, caption: str) -> str:
    """Plain LaTeX, which needs no package."""
    head, *body = (
        " & ".join(printable(str(cell)).translate(_TEX) for cell in row) + r" \\"
        for row in (table.header, *table.rows)
    )
    aligned = "".join(
        "l" if name in ("Round", "Group", "Category", "A", "B") else "r" for name in table.header
    )
    lines = [r"\begin{table}", r"\centering\small", rf"\caption{{{printable(caption).translate(_TEX)}}}"]
    lines += [rf"\begin{{tabular}}{{{aligned}}}", r"\hline", head, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", r"\end{table}", ""])
