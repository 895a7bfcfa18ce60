"""Arguments and options that several commands share."""

from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

from evalkit._errors import BadInputError

Study = Annotated[str, Argument(help="The study: protocols/STUDY.toml.")]
Suite = Annotated[str, Argument(help="The suite: protocols/suites/SUITE.toml.")]
Record = Annotated[str, Argument(metavar="ID", help="A record's id, or the start of the hash that ends it.")]

# `run` acts on these two, since they also shape an error.
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Markdown = Annotated[bool, Option("--markdown", help="Print Markdown.")]

Workspace = Annotated[str | None, Option(metavar="DIR", help="Default: the nearest folder with protocols/.")]
Columns = Annotated[list[str] | None, Option(metavar="OURS=THEIRS", help="Map a column's name. Repeatable.")]
FromTool = Annotated[
    str | None,
    Option("--from", metavar="TOOL", help="The file's writer: inspect, promptfoo or label-studio."),
]
Verdicts = Annotated[list[str] | None, Option(metavar="FILE", help="Recorded verdicts. Repeatable.")]
NoNotebook = Annotated[bool, Option("--no-notebook", help="Record the same verdict without the report.")]


class Shown(NamedTuple):
    """A result that is only looked at, so that its verdict does not become the exit code."""

    result: Any


def mapping(pairs: list[str] | None) -> dict[str, str]:
    columns: dict[str, str] = {}
    for pair in pairs or ():
        ours, _, theirs = (part.strip() for part in pair.partition("="))
        if not ours or not theirs or columns.setdefault(ours, theirs) != theirs:
            raise BadInputError(f'--column "{pair}" cannot be used. Map each name once, as in task_id=uuid.')
    return columns
