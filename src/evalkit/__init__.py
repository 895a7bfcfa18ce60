"""Find out whether an LLM judge can be trusted, and gate CI on the answer.

Each command is a function of the same name (`import` is `import_labels`). It returns a frozen result
that draws itself in a notebook and has `to_dict()`, `exit_code` and, where it is a table, `to_frame()`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evalkit._commands import (
        BadInputError,
        BrokenRunError,
        Case,
        DamagedEvidenceError,
        Estimate,
        EvalkitError,
        EvalResult,
        Score,
        Scorer,
        agree,
        annotate,
        audit,
        baseline,
        calibrate,
        check,
        compare,
        demo,
        findings,
        gate,
        import_labels,
        init,
        label,
        monitor,
        override,
        pack,
        plan,
        publish,
        register,
        results,
        run,
        scorecard,
        show,
        status,
        template,
        verify,
    )

__all__ = [
    "BadInputError",
    "BrokenRunError",
    "Case",
    "DamagedEvidenceError",
    "Estimate",
    "EvalResult",
    "EvalkitError",
    "Score",
    "Scorer",
    "agree",
    "annotate",
    "audit",
    "baseline",
    "calibrate",
    "check",
    "compare",
    "demo",
    "findings",
    "gate",
    "import_labels",
    "init",
    "label",
    "monitor",
    "override",
    "pack",
    "plan",
    "publish",
    "register",
    "results",
    "run",
    "scorecard",
    "show",
    "status",
    "template",
    "verify",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `evalkit --help` and Jupyter Server's start import nothing heavy.
    if name in __all__:
        return getattr(import_module("evalkit._commands"), name)
    if name in ("stats", "notebook"):
        return import_module(f"evalkit.{name}")
    raise AttributeError(f"module 'evalkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "notebook", "stats"]


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": "evalkit._server"}]
