"""Carries a session's content to the browser, and the person's requests back, through a kernel."""

import threading
from typing import Any

import anywidget
import traitlets

from evalkit._labelling import page
from evalkit._labelling.content import Request
from evalkit._labelling.exchange import Exchange
from evalkit._labelling.session import Session


class Screen(anywidget.AnyWidget):
    """Items travel as messages and are no part of the widget's state, which a notebook may save."""

    _esm = page.script("kernel")
    _css = page.STYLE
    # The browser keeps its drafts under this name, for the screen that a new kernel makes.
    name = traitlets.Unicode().tag(sync=True)

    def __init__(self, session: Session) -> None:
        super().__init__(name=session.name)
        self._exchange = Exchange(session, explain=str)
        # A kernel may serve each tab on a thread of its own.
        self._one_at_a_time = threading.Lock()
        self.on_msg(self._reply)

    def _reply(self, _widget: object, request: dict[str, Any], _buffers: object) -> None:
        with self._one_at_a_time:
            self.send(self._exchange.reply(Request(**request)).model_dump(mode="json"))
