"""SSH signatures, made and checked by `ssh-keygen -Y`."""

import codecs
import os
import subprocess
import tempfile
from pathlib import Path

from evalkit._ledger import Ledger
from evalkit._suite.gating.results import Gate
from evalkit._values.errors import BadInputError
from evalkit._workspace import Location

ADMINS = "protocols/admins"
# A gate keeps the list as it was at its base, so that a pull request's own key counts on no later reading.
AT_BASE = "admins"
# Keeps a signature made for anything else, such as a git commit, from serving here.
_NAMESPACE = "evalkit-override"


def admins(ledger: Ledger, gate: Gate) -> tuple[bytes, str]:
    """The list of those who may override this gate, and what to call it."""
    if named := os.environ.get("EVALKIT_ADMINS"):
        file, name = Path(named), "the file that EVALKIT_ADMINS names"
    elif gate.base:
        return ledger.data(gate.id, AT_BASE), f"{ADMINS} as it was at {gate.base.ref}"
    else:
        file, name = ledger.workspace.root / ADMINS, ADMINS
    return file.read_bytes() if file.is_file() else b"", name


def sign(statement: bytes, key: Location) -> bytes:
    path = Path(os.path.expanduser(key)).absolute()  # noqa: PTH111 (pathlib's raises on an unknown user)
    with tempfile.TemporaryDirectory() as folder:
        # From a file, with standard input left to the terminal: otherwise, where DISPLAY is set,
        # ssh-keygen asks for the key's passphrase only through ssh-askpass.
        file = Path(folder, "statement")
        file.write_bytes(statement)
        done = _ssh_keygen("sign", "-n", _NAMESPACE, "-f", path, file, stdin=None)
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().splitlines() or ["it gave no cause"]
            raise BadInputError(
                f"ssh-keygen could not sign with {key} ({said[-1]}). Give --key the path of your private SSH "
                "key, such as ~/.ssh/id_ed25519."
            )
        return file.with_suffix(".sig").read_bytes()


def signer(statement: bytes, signature: bytes, admins: bytes) -> str | None:
    """The admin whose key signed exactly this statement, if any did."""
    if not admins:
        return None
    with tempfile.TemporaryDirectory() as folder:
        # ssh-keygen takes neither a byte-order mark nor the line ends that a Windows clone has.
        listed, signed = Path(folder, "admins"), Path(folder, "signature")
        for path, data in ((listed, admins), (signed, signature)):
            path.write_bytes(data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n"))
        files = ("-f", listed, "-s", signed)
        for name in _ssh_keygen("find-principals", *files).stdout.decode(errors="replace").splitlines():
            if _ssh_keygen("verify", "-n", _NAMESPACE, "-I", name, *files, stdin=statement).returncode == 0:
                return name
    return None


def _ssh_keygen(*arguments: str | Path, stdin: bytes | None = b"") -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["ssh-keygen", "-Y", *arguments], input=stdin, capture_output=True)
    except FileNotFoundError:
        raise NoSshError(
            "ssh-keygen was not found, and overrides are signed and checked with it. Install OpenSSH 8.2 or "
            "later."
        ) from None


class NoSshError(BadInputError):
    """Signatures can be neither made nor checked here."""
