"""Opening one notebook in a JupyterLab of its own.

The notebook is a copy in a temporary folder, with Jupyter's settings and kernel beside it. So
nothing is saved into the workspace, and the user's own Jupyter set-up is neither used nor changed.
"""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from evalkit._labelling.jupyter_server import SHUTDOWN_SECONDS
from evalkit._labelling.ports import LOOPBACK, listening, wait_for_interrupt
from evalkit._labelling.progress import Progress
from evalkit._labelling.session import Session
from evalkit._values.errors import BadInputError, BrokenRunError
from evalkit._workspace import Workspace

_KERNEL = {"name": "python3", "display_name": "evalkit", "language": "python"}
_SETTINGS: dict[str, dict[str, Any]] = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "apputils-extension/themes": {"adaptive-theme": True, "theme-scrollbars": True},
    "docmanager-extension/plugin": {"autosave": False},
    "notebook-extension/panel": {
        "toolbar": [
            {
                "name": "run-all",
                "command": "notebook:run-all-cells",
                "label": "▶ Run All",
                "icon": "",
                "rank": 0,
            },
        ]
    },
    "notebook-extension/tracker": {
        "autoStartDefaultKernel": True,
        "scrollPastEnd": False,
        "windowingMode": "none",
    },
    "statusbar-extension/plugin": {"visible": False},
}
_FOLDERS = ("IPYTHONDIR", "JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTERLAB_WORKSPACES_DIR")


class Lab(NamedTuple):
    url: str
    server: subprocess.Popen[str]


def open_lab(session: Session, name: str, browser: bool, port: int | None, **options: object) -> Progress:
    """Serve the notebook until Ctrl-C, or until JupyterLab is shut down from its menu."""
    with suppress(KeyboardInterrupt), serving(session, name, browser, port, **options) as lab:
        opening = "If no browser opens, go to" if browser else "Open"
        saved = "Each answer is saved as it is given. Press Ctrl-C here to stop."
        wait_for_interrupt(
            f"{opening} this address:\n\n    {lab.url}\n\n{saved}", lambda: lab.server.poll() is not None
        )
        if lab.server.returncode:
            raise BrokenRunError(
                "JupyterLab stopped by itself. Saved answers are safe; run the command again."
            )
    return session.progress()


@contextmanager
def serving(session: Session, name: str, browser: bool, port: int | None, **options: object) -> Iterator[Lab]:
    workspace = session.study.workspace
    notebook = workspace.notebook(name)
    parameters = {"study": session.study.name, "annotator": session.annotator} | options
    if port is not None:
        listening(LOOPBACK, port).close()
    with tempfile.TemporaryDirectory(prefix="evalkit-", ignore_cleanup_errors=True) as temporary:
        folder, token = Path(temporary), secrets.token_hex(24)
        _write(folder / "notebook" / notebook.name, _prepared(notebook, workspace, parameters))
        # An address of its own: a tab left open by the last annotator cannot reach this server.
        base, page = f"/{secrets.token_hex(4)}", f"/doc/tree/{notebook.name}"
        settings = {
            "ServerApp.base_url": base,
            "ServerApp.ip": LOOPBACK,
            "ServerApp.port": port or 8888,
            "ServerApp.port_retries": 0 if port else 100,
            "ServerApp.open_browser": browser,
            "ServerApp.root_dir": folder / "notebook",
            "ServerApp.allow_root": True,
            "ServerApp.terminals_enabled": False,
            # Sent such a tab's stale cookie under the usual name, Jupyter would sign this annotator out.
            "IdentityProvider.cookie_name": f"evalkit-{base[1:]}",
            "IdentityProvider.token": token,
            "KernelSpecManager.allowed_kernelspecs": _KERNEL["name"],
            "NotebookNotary.data_dir": folder,
            "LabApp.custom_css": True,
            "LabApp.default_url": page,
            "LabApp.extension_manager": "readonly",
        }
        with (folder / "log").open("wb") as log:
            server = subprocess.Popen(
                [sys.executable, "-m", f"{__package__}.jupyter_server"],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                text=True,
                cwd=folder,
                env=_environment(folder),
                start_new_session=True,
            )
        try:
            # On the command line, the token would be visible to every user of the machine.
            print(json.dumps([f"--{k}={v}" for k, v in settings.items()]), file=server.stdin, flush=True)
            yield Lab(
                f"http://{LOOPBACK}:{_port_once_ready(server, folder)}{base}{page}?token={token}", server
            )
        finally:
            try:
                server.communicate(timeout=2 * SHUTDOWN_SECONDS)
            except subprocess.TimeoutExpired:
                # The server is frozen. Its kernel sees that its parent has gone, and stops itself.
                server.kill()
                server.wait()


def _prepared(notebook: Path, workspace: Workspace, parameters: Mapping[str, object]) -> object:
    """The notebook with its cells locked, and the parameters set where papermill would set them."""
    import nbformat

    try:
        copy = nbformat.reads(notebook.read_text(encoding="utf-8-sig"), as_version=4)  # type: ignore[no-untyped-call]
        defaults = next(cell for cell in copy.cells if "parameters" in cell.metadata.get("tags", ()))
    except (ValueError, StopIteration, nbformat.ValidationError):
        raise BadInputError(
            f'{notebook} cannot be read as a notebook with a cell tagged "parameters". Restore that tag, or '
            "delete the file, and evalkit will use its own copy."
        ) from None
    defaults.source += "".join(f"\n{name} = {value!r}" for name, value in parameters.items())
    defaults.source += f"\n\nimport os\n\nos.chdir({str(workspace.root)!r})"
    copy.metadata.kernelspec = _KERNEL
    for cell in copy.cells:
        cell.metadata.update(editable=False, deletable=False)
    return copy


def _environment(folder: Path) -> dict[str, str]:
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    _write(folder / "kernels" / _KERNEL["name"] / "kernel.json", _KERNEL | {"argv": argv})
    for plugin, settings in _SETTINGS.items():
        _write(folder / "settings" / "@jupyterlab" / f"{plugin}.jupyterlab-settings", settings)
    style = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    _write(folder / "jupyter_config_dir" / "custom" / "custom.css", style)
    extension = folder / "labextensions" / "evalkit"
    build = {"load": "static/run.js", "extension": "./run"}
    _write(
        extension / "package.json", {"name": "evalkit", "version": "1.0.0", "jupyterlab": {"_build": build}}
    )
    _write(extension / build["load"], Path(__file__).with_suffix(".js").read_text(encoding="utf-8"))
    return {
        **os.environ,
        **{name: str(folder / name.lower()) for name in _FOLDERS},
        "PYTHONSAFEPATH": "1",  # No file in the workspace can stand in for a library.
        "JUPYTERLAB_SETTINGS_DIR": str(folder / "settings"),
        "JUPYTER_PATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("JUPYTER_PATH")])),
    }


def _write(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(value if isinstance(value, str) else json.dumps(value), encoding="utf-8")


def _port_once_ready(server: subprocess.Popen[str], folder: Path) -> str:
    while not (ready := list(folder.glob("*.port"))):
        if server.poll() is not None:
            log = (folder / "log").read_text(encoding="utf-8", errors="replace").splitlines()
            raise BrokenRunError("\n".join(["JupyterLab did not start. Its log ends:", *log[-8:]]))
        time.sleep(0.05)
    return ready[0].stem
