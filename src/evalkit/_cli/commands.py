"""Each command's arguments, flags and help, made from its function's signature and docstring."""

import inspect
import re
from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, Any, NamedTuple, get_args

from typer import Argument, Option, Typer
from typer.core import TyperGroup
from typer.main import get_command

import evalkit
from evalkit._values.errors import BadInputError
from evalkit._workspace.files import noting_moves, require_expendable

_ABOUT = """Find out whether an LLM judge can be trusted, and gate CI on the answer.

A study compares a judge's verdicts with people's labels on the same items. A judge that agrees well enough
graduates, and may then decide a gate: a check of new outputs against a suite of test cases.

New here? Run `evalkit demo`, or `evalkit init DIR --table FILE` on your own data. `evalkit status` gives the
next step at any time, and `evalkit COMMAND --help` explains a command."""
_EXIT_CODES = """Exit codes: 0 yes; 1 no (no judge graduated, or a gate failed); 2 bad input; 3 no answer
(labels or verdicts are missing, stored files are damaged, or the run broke).
`verify` exits 1 if it finds damage."""
# In the order of use. `evalkit --help` prints these without loading any command.
_STAGES = {
    "Start": {
        "demo": "Make a workspace with a worked example. It needs no API key.",
        "init": "Make a workspace: empty, or with a study started from one table.",
        "status": "Show each study, judge and suite, and the command to run next.",
    },
    "1. Set up a study": {
        "plan": "Work out how many labels a study needs.",
        "register": "Fix a study's question, rubric and thresholds before labelling.",
        "pack": "Add items to a study, or draw a sample of them, to be labelled.",
    },
    "2. Get labels": {
        "label": "Open the labelling screen, or share links to it.",
        "template": "Write a spreadsheet of the items, to be labelled elsewhere.",
        "import": "Bring in labels from a table. One bad row stops the whole import.",
        "annotate": "Have a model label the items, as one of the annotators.",
        "audit": "Open the screen on which a person resolves disagreements.",
    },
    "3. Improve a judge, then test it": {
        "try": "Try a judge on the items set aside for that, and read its misses.",
        "calibrate": "Test judges against the labels, and record whether they graduate.",
    },
    "4. Gate changes": {
        "publish": "Save a suite's settings and test cases as its next version.",
        "run": "Score outputs against a suite, without deciding on them.",
        "baseline": "Make a recorded run or gate the baseline for later gates.",
        "gate": "Score outputs against a suite, and pass or fail the change.",
        "override": "Accept a failed gate for a time, with an admin's signed reason.",
        "check": "Exit 0 or 1 for a recorded gate, counting any override of it.",
    },
    "Measure and compare": {
        "agree": "Measure agreement in any table of ratings. It needs no workspace.",
        "rate": "Estimate the true pass rate from a judge and a few labels.",
        "compare": "Compare two sets of outputs, case by case.",
        "monitor": "Score production sessions by their state, findings and cost.",
    },
    "Read the records": {
        "scorecard": "Show the latest scores and the trend on each suite.",
        "findings": "List every calibration, passed or not, and every regression.",
        "show": "Show one record, such as a calibration or a gate.",
        "results": "Print every recorded score as JSON Lines, for other tools.",
        "verify": "Check that no record, item or label was edited or lost.",
    },
}
COMMANDS = {name: summary for commands in _STAGES.values() for name, summary in commands.items()}
# A refusal by one of these says that nothing was written, if that is so.
_WRITES = {"import": "imported", "pack": "added", "publish": "published", "init": "made"} | dict.fromkeys(
    ["register", "calibrate", "run", "gate", "baseline", "override", "compare", "monitor"], "recorded"
)
_EXPORTS = {"export", "plot", "junit", "summary"}
_FUNCTIONS = {"import": "import_labels", "try": "try_judge"}
_IN_MARKDOWN = ("scorecard", "findings", "show")
_PARAMETER = re.compile(r"^(\w[\w, ]*?)(?: :.*)?\n((?: +.*\n?)+)", re.MULTILINE)
_MANY = list[str] | None


class Answered(NamedTuple):
    result: Any
    as_markdown: bool


class _ByStage(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for stage, commands in _STAGES.items():
            with formatter.section(stage):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in commands.items()])


class _Spelling(NamedTuple):
    """How a parameter is typed, where its name and annotation do not say."""

    metavar: str | None = None
    read: Callable[[Any], object] | None = None
    typed: Any = None
    flag: str | None = None
    help: str | None = None


def _mapping(flag: str, example: str) -> Callable[[list[str]], dict[str, str]]:
    def read(pairs: list[str]) -> dict[str, str]:
        found: dict[str, str] = {}
        for pair in pairs:
            name, _, value = (part.strip() for part in pair.partition("="))
            if not name or not value or found.setdefault(name, value) != value:
                raise BadInputError(
                    f'{flag} "{pair}" cannot be used. Write two parts joined by =, as in '
                    f"{flag} {example}. Map each name once."
                )
        return found

    return read


def _read_as(read: Callable[[str], object], rule: str) -> Callable[[str], object]:
    def checked(text: str) -> object:
        try:
            return read(text)
        except ValueError:
            raise BadInputError(f'"{text}" cannot be used: {rule}.') from None

    return checked


_names = _Spelling("A,B", lambda text: [name.strip() for name in text.split(",")])
_alpha = _read_as(
    lambda text: text.lower() != "false" and float(text), "--alpha and --family-alpha take a number or false"
)
_sizes = _read_as(lambda text: [*map(int, text.split(","))], "--sizes takes whole numbers, as in 50,100")
_shares = _read_as(lambda text: [*map(float, text.split(","))], "--shares takes numbers, as in 0.7,0.2,0.1")
_METAVARS = {
    "NAME": "against annotator criterion judge revoke round study subject suite",
    "FILE": "certfile export junit key keyfile plot summary table",
    "COLUMN": "by cluster",
    "GIT_REF": "base since",
    "REASON": "abandon amend",
    "ADDRESS": "host",
    "URL": "url",
    "KIND": "subject_kind",
}
# A key such as "init.judges" holds for that command alone.
_SPELLINGS = {
    **{name: _Spelling(metavar) for metavar, names in _METAVARS.items() for name in names.split()},
    **dict.fromkeys(["verdicts", "verdicts_a", "verdicts_b"], _Spelling("FILE", typed=_MANY)),
    **dict.fromkeys(["alpha", "family_alpha"], _Spelling("X|false", _alpha, str | None)),
    **dict.fromkeys(["raters", "people", "init.judges"], _names),
    "all_misses": _Spelling(flag="--all"),
    "scale": _Spelling("A,B,C"),
    "shares": _Spelling("X,X", _shares, str | None),
    "minimums": _Spelling("NAME=VALUE", _mapping("--min", "kappa=0.6"), _MANY, "--min"),
    "sizes": _Spelling("N,N", _sizes, str | None),
    "judges": _Spelling("NAME", typed=_MANY, flag="--judge"),
    "columns": _Spelling(
        "OURS=THEIRS",
        _mapping("--column", "task_id=uuid"),
        _MANY,
        "--column",
        "Read your table's column THEIRS as the column that evalkit calls OURS, as in output=response.",
    ),
    "from_tool": _Spelling(
        "TOOL", flag="--from", help="Read another tool's own file: inspect, promptfoo or label-studio."
    ),
    "workspace": _Spelling(
        "DIR",
        help="The workspace folder. Default: the current folder, or the nearest above, with protocols/.",
    ),
    "notebook": _Spelling(help="Skip the HTML report, which is quicker. The same result is recorded."),
    "browser": _Spelling(help="Print the address of the screen, without opening a browser."),
}
_ARGUMENT_METAVARS = {"source": "STUDY|FILE", "record": "ID", "directory": "DIR"}
_RANGES: dict[str, dict[str, Any]] = {"port": {"min": 0, "max": 65535}}


def parse_and_call(arguments: list[str]) -> Answered | int:
    """What the command answered; after `--help`, the exit code."""
    app: Any = get_command(application(arguments[0]))
    parameters = app.commands[arguments[0]].params if arguments[0] in COMMANDS else ()
    valued = {one.opts[0] for one in parameters if one.param_type_name == "option" and not one.is_flag}
    # With `--revision $UNSET --strict`, the flag would become the revision, and be lost.
    for flag, value in pairwise(arguments):
        if flag in valued and re.fullmatch(r"--[a-z][a-z-]*(=.*)?", value):
            raise BadInputError(
                f"{flag} lacks its value: the flag {value} comes straight after it. Give {flag} a value, or "
                "leave it out. In a script, check for a variable that is empty."
            )
    answered: Answered | int = app.main(arguments, "evalkit", standalone_mode=False)
    return answered


def application(*loaded: str) -> Typer:
    """Every command by name, and those that are `loaded` in full."""
    app = Typer(
        cls=_ByStage,
        help=_ABOUT,
        epilog=_EXIT_CODES,
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name, summary in COMMANDS.items():
        command = _command(name) if name in loaded else lambda: None
        app.command(name, help=f"{summary}\n\n{command.__doc__ or ''}".strip())(command)
    return app


def _command(name: str) -> Callable[..., Answered]:
    function = getattr(evalkit, _FUNCTIONS.get(name, name))
    own = inspect.signature(function).parameters
    spellings = {key: _SPELLINGS.get(f"{name}.{key}") or _SPELLINGS.get(key, _Spelling()) for key in own}
    flags = {key: _flag(one, spellings[key]) for key, one in own.items() if one.kind is one.KEYWORD_ONLY}
    # A docstring says "with `share`", where a person at a shell types --share.
    manual = re.sub(
        r"`(\w+)`(?!\s+column|, if the table)",
        lambda found: found[0] if "--no-" in flags.get(found[1], "--no-") else flags[found[1]],
        inspect.getdoc(function) or "",
    )
    manual = manual.replace("a file, a DataFrame or a list of dicts", "CSV, Excel, JSON Lines or Parquet")
    described = {
        parameter: " ".join(text.replace("`", "").split())
        for names, text in reversed(_PARAMETER.findall(manual))
        for parameter in names.split(", ")
    }

    def command(**typed: Any) -> Answered:
        del typed["json"]  # `run` acts on it, since it also shapes an error.
        markdown = typed.pop("markdown", False)
        # What is left out is not passed, so that the function's own default applies.
        given = {key: value for key, value in typed.items() if value is not None and value is not False}
        read = {key: _read(own[key], spellings[key], value) for key, value in given.items()}
        inputs = [given.get("outputs"), *given.get("verdicts", ())]
        with noting_moves() as written:
            try:
                for key in _EXPORTS & given.keys():
                    require_expendable(given[key], inputs)
                return Answered(function(**read), markdown)
            except BadInputError as error:
                wrote = any(path.exists() for path in written)
                if wrote or name not in _WRITES or "nothing was" in str(error).lower():
                    raise
                raise BadInputError(f"{error} Nothing was {_WRITES[name]}.") from None

    command.__doc__ = manual.partition("\nParameters\n")[0].partition("\n\n")[2]
    outputs = {"markdown": "Print the result as Markdown."} if name in _IN_MARKDOWN else {}
    outputs["json"] = "Print the result, or the error, as one JSON object."
    command.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [_typed(parameter, spellings[key], described.get(key, "")) for key, parameter in own.items()]
        + [_switch(key, f"--{key}", text) for key, text in outputs.items()]
    )
    return command


def _read(parameter: inspect.Parameter, spelling: _Spelling, value: object) -> object:
    if value is True:
        return not parameter.default
    return spelling.read(value) if spelling.read else value


def _flag(parameter: inspect.Parameter, spelling: _Spelling) -> str:
    return spelling.flag or f"--{'no-' * (parameter.default is True)}{parameter.name.replace('_', '-')}"


def _typed(parameter: inspect.Parameter, spelling: _Spelling, described: str) -> inspect.Parameter:
    """The parameter as Typer wants it."""
    name, default, flag = parameter.name, parameter.default, _flag(parameter, spelling)
    text = (spelling.help or described) + " Repeatable." * (spelling.typed == _MANY)
    if isinstance(default, bool):
        return _switch(name, flag, text)
    if default and default is not parameter.empty:
        text += f"  [default: {','.join(map(str, default)) if isinstance(default, tuple) else default}]"
    kinds = get_args(parameter.annotation) or (parameter.annotation,)
    plain, metavar = (float, "X") if float in kinds else (int, "N") if int in kinds else (str, "TEXT")
    if parameter.kind is parameter.KEYWORD_ONLY:
        marker = Option(flag, metavar=spelling.metavar or metavar, help=text, **_RANGES.get(name, {}))
    else:
        marker = Argument(metavar=_ARGUMENT_METAVARS.get(name, name.upper()), help=text)
    return parameter.replace(
        kind=parameter.KEYWORD_ONLY,
        annotation=Annotated[spelling.typed or plain | None, marker],
        default=default if default is parameter.empty else None,
    )


def _switch(name: str, flag: str, text: str) -> inspect.Parameter:
    annotation = Annotated[bool, Option(flag, help=text)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=False)
