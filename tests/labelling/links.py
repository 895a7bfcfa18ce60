"""A server of links in the test's own process, and a client that asks as its page does."""

import socket
import uuid
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import httpx

from evalkit._labelling.audit import audit_session
from evalkit._labelling.blind import Labelling
from evalkit._labelling.share.address import Address
from evalkit._labelling.share.links import Links
from evalkit._labelling.share.office import Office
from evalkit._labelling.share.server import serving
from evalkit._labelling.team import Team, people
from evalkit._workspace import Workspace


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def sharing(root, command="label", *, study="s", port=None, spot_check=None, **address):
    workspace, address = Workspace(root), Address(port=port or free_port(), **address)
    begin = Labelling if command == "label" else partial(audit_session, spot_check=spot_check)
    team, links = Team(workspace, study), Links(workspace, study, command, spot_check=spot_check)
    office = Office(team, lambda name: begin(workspace, study, name, team))
    with serving(office, links, address):
        issued = links.issue(address.public(), people(team.study))
        yield SimpleNamespace(
            links=issued, office=office, port=address.port, url=f"http://127.0.0.1:{address.port}/"
        )


class Client:
    def __init__(self, link, url=None):
        self.url, self.secret = url or link.partition("#")[0], link.partition("#")[2]
        self.http, self.content = httpx.Client(verify=False, trust_env=False, timeout=60), None

    def post(self, headers=(), **request):
        headers = {"Evalkit-Link": self.secret, **dict(headers)}
        return self.http.post(self.url, json={"id": uuid.uuid4().hex} | request, headers=headers)

    def ask(self, **request):
        turn = {"turn": self.content["turn"]} if self.content else {}
        reply = self.post(**turn | request).raise_for_status().json()
        self.content = reply["content"] or self.content
        return reply

    def answer(self, answer="pass", rationale="", **request):
        return self.ask(
            move="forward", save=True, draft={"answer": answer, "rationale": rationale}, **request
        )

    @property
    def shown(self):
        """The id of the item, told from its text as `workspaces.items` writes it."""
        if not self.content:
            self.ask()
        passages = self.content["passages"]
        return f"t{int(passages[0]['text'].split()[1]):03}" if passages else None
