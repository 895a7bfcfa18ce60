"""Carries a session's cards to the browser, and the person's actions back."""

import threading
from pathlib import Path
from typing import Any

import anywidget

from evalkit._errors import EvalkitError
from evalkit._labelling.session import Action, Session

_FOLDER = Path(__file__).parent


class Screen(anywidget.AnyWidget):
    """Items travel as messages and are no passage of the widget's state, which a notebook may save."""

    _esm = (_FOLDER / "screen.js").read_text(encoding="utf-8")
    _css = (_FOLDER / "screen.css").read_text(encoding="utf-8")

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        # A kernel may serve each tab on a thread of its own.
        self._one_at_a_time = threading.Lock()
        self.on_msg(self._reply)

    def _reply(self, _widget: object, request: dict[str, Any], _buffers: object) -> None:
        with self._one_at_a_time:
            said = error = ""
            try:
                if "action" in request:
                    said = self._session.act(request["turn"], Action(request["action"]), request["rationale"])
            except EvalkitError as refusal:
                error = str(refusal)
            except OSError as failure:
                error = f"The disk refused: {failure.strerror or failure}. Put that right, then answer again."
            content = self._session.content.model_dump(mode="json")
            self.send({"to": request["id"], "content": content, "said": said, "error": error})
