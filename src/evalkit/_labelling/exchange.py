"""A reply to each of a screen's requests, whichever way they travel."""

from collections.abc import Callable

from evalkit._labelling.content import Reply, Request
from evalkit._labelling.session import RefusalError, Session
from evalkit._values.errors import EvalkitError


class Exchange:
    """`explain` words a failure that is not the annotator's, and whose message may name an item."""

    def __init__(self, session: Session, explain: Callable[[str], str]) -> None:
        self.session, self._explain = session, explain
        self._last = Reply(to="")

    def reply(self, request: Request) -> Reply:
        # A screen repeats a request until it hears back. What failed once must not succeed unseen.
        if request.id != self._last.to:
            self._last = self._carry_out(request)
        return self._last

    def _carry_out(self, request: Request) -> Reply:
        try:
            said = self.session.act(request.turn, request.move, request.draft, save=request.save)
            return Reply(to=request.id, content=self.session.content, said=said)
        except RefusalError as refusal:
            return Reply(to=request.id, content=self.session.content, error=str(refusal))
        except EvalkitError as error:
            return Reply(to=request.id, error=self._explain(str(error)))
        except OSError as failure:
            cause = f"A file could not be read or written: {failure.strerror or failure}."
            return Reply(to=request.id, error=self._explain(f"{cause} Fix that, and try again."))
