"""Carries a session's content to the browser, and the person's actions back."""

import threading
from pathlib import Path
from typing import Any

import anywidget

from evalkit._labelling.session import Session
from evalkit._values.errors import EvalkitError

_FOLDER = Path(__file__).parent
# anywidget takes one module.
_SCRIPTS = ("item", "frame", "kernel", "screen")


class Screen(anywidget.AnyWidget):
    """Items travel as messages and are no passage of the widget's state, which a notebook may save."""

    _esm = "\n".join((_FOLDER / f"{name}.js").read_text(encoding="utf-8") for name in _SCRIPTS)
    _css = (_FOLDER / "screen.css").read_text(encoding="utf-8")

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        # A screen repeats a request until it hears back. What failed once must not succeed unseen.
        self._outcomes: dict[str, dict[str, str]] = {}
        # A kernel may serve each tab on a thread of its own.
        self._one_at_a_time = threading.Lock()
        self.on_msg(self._reply)

    def _reply(self, _widget: object, request: dict[str, Any], _buffers: object) -> None:
        with self._one_at_a_time:
            name = request["id"]
            if name not in self._outcomes:
                self._outcomes[name] = self._carry_out(request)
            content = self._session.content.model_dump(mode="json")
            self.send({"to": name, "content": content, "said": "", "error": ""} | self._outcomes[name])

    def _carry_out(self, request: dict[str, Any]) -> dict[str, str]:
        answer, rationale = request.get("answer"), request.get("rationale", "")
        try:
            if "action" in request:
                return {"said": self._session.act(request["turn"], request["action"], answer and rationale)}
            if place := request.get("resume"):
                return {"said": self._session.resume(place["item"], place["criterion"], answer, rationale)}
            return {}
        except EvalkitError as refusal:
            return {"error": str(refusal)}
        except OSError as failure:
            return {
                "error": f"The disk refused: {failure.strerror or failure}. Put that right, and try again."
            }
