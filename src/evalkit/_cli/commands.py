"""Each command's arguments, flags and help, made from its function's signature and docstring."""

import inspect
import re
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, get_args

from typer import Argument, Option, Typer

import evalkit
from evalkit._errors import BadInputError

# `evalkit --help` prints these, without loading any command.
COMMANDS = {
    "demo": "Make a workspace with the worked example, calibrated.",
    "init": "Make an empty workspace, with commented templates.",
    "agree": "Measure agreement in any table of ratings.",
    "plan": "Work out how many labels a study needs.",
    "register": "Freeze a study's protocol and calibration notebook.",
    "pack": "Add items to a study's blinded pack.",
    "label": "Open the labelling notebook.",
    "audit": "Open the audit notebook, to resolve disagreements.",
    "annotate": "Have a model annotator label the pack.",
    "template": "Write a sheet to label elsewhere.",
    "import": "Bring labels in, all or none.",
    "calibrate": "Measure judges against gold, and freeze the report.",
    "publish": "Freeze a suite's settings and cases as its next version.",
    "run": "Score outputs against a suite.",
    "gate": "Score outputs, and decide whether they may merge.",
    "baseline": "Pin a run or a gate as its suite and subject's baseline.",
    "override": "Overrule a failed gate, with a signed reason.",
    "check": "Exit by a gate's effective verdict.",
    "compare": "Compare two sets of outputs, case by case.",
    "status": "Show where each study, judge and suite stands.",
    "monitor": "Score production sessions by their signals alone.",
    "scorecard": "Show each suite and subject's latest figures and trend.",
    "results": "Print every EvalResult as JSON Lines.",
    "findings": "List every calibration, failed and void ones too, and every regression.",
    "show": "Show one record.",
    "verify": "Check that the evidence is whole.",
}
_FUNCTIONS = {"import": "import_labels", "try": "try_judge"}
_IN_MARKDOWN = ("scorecard", "findings", "show")
_PARAMETER = re.compile(r"^(\w[\w, ]*?)(?: :.*)?\n((?: +.*\n?)+)", re.MULTILINE)


class Answered(NamedTuple):
    result: Any
    as_markdown: bool


class _Spelling(NamedTuple):
    """How a parameter is typed, where that is not as its name and annotation suggest."""

    flag: str | None = None
    metavar: str | None = None
    typed: Any = str | None
    read: Callable[[Any], object] = lambda given: given
    help: str | None = None


def _mapping(pairs: list[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for pair in pairs:
        ours, _, theirs = (part.strip() for part in pair.partition("="))
        if not ours or not theirs or columns.setdefault(ours, theirs) != theirs:
            raise BadInputError(f'--column "{pair}" cannot be used. Map each name once, as in task_id=uuid.')
    return columns


def _read_as(read: Callable[[str], object], rule: str) -> Callable[[str], object]:
    def checked(text: str) -> object:
        try:
            return read(text)
        except ValueError:
            raise BadInputError(f'"{text}" cannot be used: {rule}.') from None

    return checked


_MANY = list[str] | None
_FILES = _Spelling(metavar="FILE", typed=_MANY)
_ALPHA = _Spelling(
    metavar="X|false",
    read=_read_as(lambda text: text.lower() != "false" and float(text), "an α takes a number or false"),
)
_SPELLINGS = {
    "columns": _Spelling("--column", "OURS=THEIRS", _MANY, _mapping, "Map a column's name. Repeatable."),
    "from_tool": _Spelling("--from", "TOOL", help="The file's writer: inspect, promptfoo or label-studio."),
    "workspace": _Spelling(metavar="DIR", help="Default: the nearest folder with protocols/."),
    "notebook": _Spelling("--no-notebook", None, bool, lambda _: False, "Record it without the report."),
    "browser": _Spelling("--no-browser", None, bool, lambda _: False, "Only print the address to open."),
    "judges": _Spelling("--judge", "NAME", _MANY),
    "sizes": _Spelling(
        metavar="N,N",
        read=_read_as(lambda text: [*map(int, text.split(","))], "--sizes takes whole numbers, as in 50,100"),
    ),
    **dict.fromkeys(["verdicts", "verdicts_a", "verdicts_b"], _FILES),
    **dict.fromkeys(["alpha", "family_alpha"], _ALPHA),
}


def application(*loaded: str) -> Typer:
    """Every command by name, and those that are `loaded` in full."""
    app = Typer(
        help="Find out whether an LLM judge can be trusted, and gate CI on the answer.\n\n"
        "Exit codes: 0 yes, 1 no, 2 bad input, 3 void, damaged evidence or a broken run.",
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, summary in COMMANDS.items():
        app.command(name, help=summary)(_command(name) if name in loaded else lambda: None)
    return app


def _command(name: str) -> Callable[..., Answered]:
    function = getattr(evalkit, _FUNCTIONS.get(name, name))
    own = inspect.signature(function).parameters
    described = {
        parameter: " ".join(text.split())
        for names, text in reversed(_PARAMETER.findall(inspect.getdoc(function) or ""))
        for parameter in names.split(", ")
    }

    def command(**typed: Any) -> Answered:
        del typed["json"]  # `run` acts on it, since it also shapes an error.
        markdown = typed.pop("markdown", False)
        given = {key: value for key, value in typed.items() if value is not None and value is not False}
        arguments = {key: _spelling(own[key]).read(value) for key, value in given.items()}
        return Answered(function(**arguments), markdown)

    outputs = {"markdown": "Print Markdown."} if name in _IN_MARKDOWN else {}
    command.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [_typed(parameter, described.get(key)) for key, parameter in own.items()]
        + [
            _parameter(key, Annotated[bool, Option(f"--{key}", help=text)], False)
            for key, text in (outputs | {"json": "Print one JSON object."}).items()
        ]
    )
    return command


def _spelling(parameter: inspect.Parameter) -> _Spelling:
    kinds = get_args(parameter.annotation) or (parameter.annotation,)
    plain = next((kind for kind in (bool, float, int) if kind in kinds), str)
    return _SPELLINGS.get(parameter.name, _Spelling(typed=bool if plain is bool else plain | None))


def _typed(parameter: inspect.Parameter, described: str | None) -> inspect.Parameter:
    """The parameter as Typer wants it. One that is left out is not passed, so its own default applies."""
    spelling = _spelling(parameter)
    text = (spelling.help or described or "") + " Repeatable." * (
        spelling.typed == _MANY and not spelling.help
    )
    flag = spelling.flag or f"--{parameter.name.replace('_', '-')}"
    if parameter.kind is parameter.KEYWORD_ONLY:
        marker = Option(flag, metavar=spelling.metavar, help=text, callback=_is_no_flag)
    else:
        marker = Argument(help=text)
    default = parameter.empty if parameter.default is parameter.empty else None
    return _parameter(
        parameter.name, Annotated[spelling.typed, marker], False if spelling.typed is bool else default
    )


def _parameter(name: str, annotation: object, default: object) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _is_no_flag(value: Any) -> Any:
    """With `--revision $UNSET --strict`, the flag would become the revision, and be lost."""
    for one in value if isinstance(value, list) else [value]:
        if isinstance(one, str) and re.fullmatch(r"--[a-z][a-z-]*(=.*)?", one):
            raise BadInputError(f"An option lacks its value, and would take the flag {one} for it. Give one.")
    return value
