"""Find out whether an LLM judge can be trusted, and gate CI on the answer.

Each command is a function of the same name (`import` is `import_labels`). It returns a frozen result
that draws itself in a notebook and has `to_dict()`, `exit_code` and, where it is a table, `to_frame()`.
"""

import lazy_loader

# The names in __init__.pyi load on first use, so that `evalkit --help` and Jupyter Server start quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": "evalkit._server"}]
