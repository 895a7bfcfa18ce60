"""Opening a screen from a command: in JupyterLab for one person, or behind links for everyone."""

from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

from evalkit._labelling.jupyterlab import open_lab
from evalkit._labelling.ports import wait_for_interrupt
from evalkit._labelling.progress import Progress, Revoked, Shared, unfinished
from evalkit._labelling.session import Session
from evalkit._labelling.share.address import Address, is_loopback
from evalkit._labelling.share.links import Links
from evalkit._labelling.share.office import Office
from evalkit._labelling.team import Team, people, require_person
from evalkit._study.study import Study
from evalkit._values.errors import BadInputError
from evalkit._values.wording import some
from evalkit._workspace import Workspace

Begin = Callable[[Workspace, str, str, Team | None], Session]


def open_screen(
    begin: Begin,
    command: str,
    study: Study,
    annotator: str | None,
    address: Address,
    *,
    share: bool,
    revoke: str | None,
    browser: bool,
    **options: object,
) -> Progress | Shared | Revoked:
    """`options` are the notebook's further parameters."""
    links = Links(study.workspace, study.name, command, **options)
    if revoke is not None:
        return _revoke(study, revoke, links, address)
    if share:
        return _share(begin, study, annotator, links, address)
    if address != Address(port=address.port):
        raise BadInputError("--host, --url, --certfile and --keyfile only apply to links. Add --share.")
    if annotator is None:
        raise BadInputError(
            f"Say who will answer with --annotator NAME ({some(people(study), 20)}), or give everyone a link "
            "with --share."
        )
    return open_lab(
        begin(study.workspace, study.name, annotator, None), command, browser, address.port, **options
    )


def _revoke(study: Study, name: str, links: Links, address: Address) -> Revoked:
    require_person(study, name)
    ended, last = name in links.secrets, links.address if address == Address() else None
    _print(links.issue(last or _with_port(address, links).public(), [name], afresh=True))
    return Revoked(study=study.name, annotator=name, ended=ended)


def _share(begin: Begin, study: Study, annotator: str | None, links: Links, address: Address) -> Shared:
    from evalkit._labelling.share.server import serving

    address, team = _with_port(address, links), Team(study.workspace, study.name)
    public, names = address.public(), people(study) if annotator is None else [annotator]
    office = Office(team, lambda name: begin(study.workspace, study.name, name, team))
    # Whatever would stop everyone is found before a link is sent.
    work = begin(study.workspace, study.name, names[0], team).work
    with suppress(KeyboardInterrupt), serving(office, links, address):
        _print(links.issue(public, names))
        reach = (
            " These links open only on this computer. For people elsewhere, put a tunnel or proxy in front "
            "and give its https address as --url; or give this computer's network address as --host, with "
            "--certfile and --keyfile."
        ) * is_loopback(urlsplit(public).hostname or "")
        wait_for_interrupt(
            "\nSend each person only their own link: whoever has a link can answer in that person's name. "
            f"The links work while this command runs, on port {address.port} of {address.host}.{reach} "
            "Press Ctrl-C to stop.\n"
        )
    team.catch_up()
    done = {name: exchange.session.content.done for name, exchange in office.exchanges.items()}
    return Shared(work=work, done=done, **unfinished(team.study))


def _with_port(address: Address, links: Links) -> Address:
    return address._replace(port=links.usual_port) if address.port is None else address


def _print(links: dict[str, str]) -> None:
    print(*(f"{name}: {link}" for name, link in links.items()), sep="\n", flush=True)
