"""The screen in a notebook, and the lists that ask for the study and annotator if they were not given."""

import html
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import anywidget
import ipywidgets
import traitlets

from evalkit._labelling import page
from evalkit._labelling.audit import audit_session
from evalkit._labelling.blind import Labelling
from evalkit._labelling.content import Request
from evalkit._labelling.exchange import Exchange
from evalkit._labelling.opening import Begin
from evalkit._labelling.session import Session
from evalkit._labelling.team import people
from evalkit._study.study import Study
from evalkit._values.errors import BadInputError, EvalkitError
from evalkit._workspace import Workspace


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


def labelling_screen(study: str | None = None, annotator: str | None = None) -> ipywidgets.VBox:
    """The screen in which a person labels a study's items blind. It asks for what is left out."""
    return _opened(Labelling, study, annotator)


def audit_screen(
    study: str | None = None,
    annotator: str | None = None,
    spot_check: int | None = None,
    item: str | None = None,
) -> ipywidgets.VBox:
    """The screen in which a person resolves disagreements or one `item`, or makes a spot check."""
    return _opened(partial(audit_session, spot_check=spot_check, item=item), study, annotator)


def _opened(begin: Begin, study: str | None, annotator: str | None) -> ipywidgets.VBox:
    box = ipywidgets.VBox()

    def start(name: str, person: str) -> None:
        box.children = _or_why_not(lambda: [Screen(begin(Workspace.find(), name, person, None))])

    if study and annotator:
        start(study, annotator)
    else:
        box.children = _or_why_not(lambda: _pickers(Workspace.find(), study, annotator, start))
    return box


def _pickers(
    workspace: Workspace, study: str | None, annotator: str | None, start: Callable[[str, str], None]
) -> list[ipywidgets.Widget]:
    names = [study] if study else workspace.studies()
    if not names:
        raise BadInputError("This workspace has no study yet. Start one with `evalkit init . --table FILE`.")
    studies = ipywidgets.Dropdown(description="Study", options=names)
    person = ipywidgets.Dropdown(description="Annotator")
    button = ipywidgets.Button(description="Start", button_style="primary", disabled=True)
    obstacle = ipywidgets.VBox()

    def offer_people() -> list[ipywidgets.Widget]:
        person.options = []
        person.options = people(Study(workspace, studies.value))
        # Nobody is chosen in advance, so that nobody labels under another's name by default.
        person.value = annotator if annotator in person.options else None
        return []

    def choose_study(_: object = None) -> None:
        obstacle.children = _or_why_not(offer_people)

    studies.observe(choose_study, "value")
    person.observe(lambda change: setattr(button, "disabled", change.new is None), "value")
    button.on_click(lambda _: start(studies.value, person.value))
    choose_study()
    return [ipywidgets.HBox([studies, person, button]), obstacle]


def _or_why_not(build: Callable[[], list[ipywidgets.Widget]]) -> list[ipywidgets.Widget]:
    try:
        return build()
    except EvalkitError as error:
        return [ipywidgets.HTML(f'<p role="alert" class="tex2jax_ignore">{html.escape(str(error))}</p>')]
