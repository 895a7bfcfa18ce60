"""SSH signatures, made and checked by `ssh-keygen -Y`."""

import codecs
import os
import subprocess
import tempfile
from pathlib import Path

from evalkit._errors import BadInputError
from evalkit._workspace import Location, Workspace

# Keeps a signature made for anything else, such as a git commit, from serving here.
_NAMESPACE = "evalkit-override"


def admins_file(workspace: Workspace) -> tuple[Path, str]:
    """The list of admins, and what to call it."""
    if named := os.environ.get("EVALKIT_ADMINS"):
        return Path(named), "the file that EVALKIT_ADMINS names"
    return workspace.root / "protocols" / "admins", "protocols/admins"


def sign(statement: bytes, key: Location) -> bytes:
    path = Path(os.path.expanduser(key)).absolute()  # noqa: PTH111 (pathlib's raises on an unknown user)
    done = _ssh_keygen("sign", "-n", _NAMESPACE, "-f", path, stdin=statement)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().splitlines() or ["it gave no cause"]
        raise BadInputError(f"ssh-keygen could not sign with {key} ({said[-1]}). Give an SSH private key.")
    return done.stdout


def signer(statement: bytes, signature: bytes, admins: Path) -> str | None:
    """The admin whose key signed exactly this statement, if any did."""
    if not admins.is_file():
        return None
    with tempfile.TemporaryDirectory() as folder:
        # ssh-keygen takes neither a byte-order mark nor the line ends that a Windows clone has.
        listed, signed = Path(folder, "admins"), Path(folder, "signature")
        for path, data in ((listed, admins.read_bytes()), (signed, signature)):
            path.write_bytes(data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n"))
        files = ("-f", listed, "-s", signed)
        for name in _ssh_keygen("find-principals", *files).stdout.decode(errors="replace").splitlines():
            if _ssh_keygen("verify", "-n", _NAMESPACE, "-I", name, *files, stdin=statement).returncode == 0:
                return name
    return None


def _ssh_keygen(*arguments: str | Path, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["ssh-keygen", "-Y", *arguments], input=stdin, capture_output=True)
    except FileNotFoundError:
        raise NoSshError("overrides need ssh-keygen, of OpenSSH 8.2 or later, on the PATH.") from None


class NoSshError(BadInputError):
    """Signatures can be neither made nor checked here."""
