"""The secrets that stand for people, for one study and one kind of work."""

import secrets
from pathlib import Path

from evalkit._values.digest import digest
from evalkit._workspace import Workspace, lines
from evalkit._workspace.files import move, write_synced


class Links:
    """Every question is put to the file, so that a running server sees a revocation at once."""

    def __init__(
        self, workspace: Workspace, study: str, command: str, spot_check: object = None, item: object = None
    ) -> None:
        # A larger spot check extends a smaller one, so it keeps its links.
        work = [command, spot_check is not None, item]
        self._workspace = workspace
        self._file = workspace.scratch() / "links" / f"{digest([study, work])}.json"
        # The same after every restart, and seldom that of another study, workspace or kind of work.
        self.usual_port = 20_000 + int(digest(str(self._file)), 16) % 10_000

    def issue(self, address: str, names: list[str], *, afresh: bool = False) -> dict[str, str]:
        """Each person's link, made if they have none or if `afresh`."""
        with self._workspace.lock("links"):
            new = {name: secrets.token_urlsafe(24) for name in names}
            known = self.secrets | new if afresh else new | self.secrets
            self._file.parent.mkdir(mode=0o700, exist_ok=True)
            (draft := Path(f"{self._file}.new")).touch(mode=0o600)
            write_synced(draft, lines.encode([{"address": address, "secrets": known}]))
            move(draft, self._file)
        # A browser sends a fragment to nobody, so no proxy can log it and no Referer carries it.
        return {name: f"{address}#{known[name]}" for name in names}

    @property
    def address(self) -> str | None:
        """Where they were last served."""
        return self._stored().get("address")

    @property
    def secrets(self) -> dict[str, str]:
        return dict(self._stored().get("secrets", {}))

    def owner(self, secret: str) -> str | None:
        owners = (
            name
            for name, own in self.secrets.items()
            if secrets.compare_digest(own.encode(), secret.encode())
        )
        return next(owners, None)

    def _stored(self) -> lines.Line:
        return lines.parse(lines.contents(self._file)) or {}
