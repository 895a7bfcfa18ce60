"""A session for each person who opens a link, and what the owner's terminal is told of them."""

import sys
from collections.abc import Callable

from evalkit._labelling.content import Reply, Request
from evalkit._labelling.exchange import Exchange
from evalkit._labelling.session import Session
from evalkit._labelling.team import Team
from evalkit._rendering.blocks import one_line
from evalkit._values.errors import EvalkitError

_NOT_NOW = (
    "Something is wrong on the server, and your earlier answers are safe. Tell the person who sent you this "
    "link: their terminal shows the cause."
)


class Office:
    def __init__(self, team: Team, begin: Callable[[str], Session]) -> None:
        self._team, self._begin = team, begin
        self.exchanges: dict[str, Exchange] = {}
        self._told: dict[str, str] = {}

    def reply(self, name: str, request: Request) -> Reply | None:
        """None for someone whom the study, as it is registered now, does not let answer."""
        try:
            reply = self._serve(name, request)
        except (EvalkitError, OSError) as error:
            reply = Reply(to=request.id, error=self._explain(str(error)))
        return reply if name in self._team.study.protocol.people else None

    def _serve(self, name: str, request: Request) -> Reply:
        """A session itself checks at each request that its person may still answer."""
        if name not in self.exchanges:
            self.exchanges[name] = Exchange(self._begin(name), self._explain)
        elif request.present is not None:
            self._team.catch_up()
        exchange = self.exchanges[name]
        reply = exchange.reply(request) if request.present is None else Reply(to=request.id)
        self._team.hold(name, None if request.present is False else exchange.session.queue.begun)
        if content := reply.content:
            self._tell(name, f"{name}: {content.done:,} done", f", {content.left:,} left")
        return reply

    def _explain(self, cause: str) -> str:
        """The cause may name an item or another annotator, so it goes to the owner alone."""
        self._tell("", f"An annotator could not go on. {cause}")
        return _NOT_NOW

    def _tell(self, topic: str, news: str, detail: str = "") -> None:
        if self._told.get(topic) != news:
            self._told[topic] = news
            print(one_line(news + detail), file=sys.stderr, flush=True)
