"""JupyterLab's process. It stops, with its kernels, when its input closes: however evalkit ends."""

import json
import os
import sys
import threading
import time
from pathlib import Path

SHUTDOWN_SECONDS = 4
_ENDED = "This page has ended, and its saved answers are safe. Open the address that evalkit last printed."


def _serve() -> None:
    from jupyterlab.labapp import LabApp
    from tornado.web import RequestHandler

    class Ended(RequestHandler):
        def prepare(self) -> None:
            self.set_status(410)
            self.finish(f"<!doctype html><title>Ended</title><h3>{_ENDED}</h3>")

    server = LabApp.initialize_server(json.loads(sys.stdin.readline()))  # type: ignore[no-untyped-call]
    # Each run has an address of its own, so any other is that of a tab from an earlier run.
    server.web_app.add_handlers(".*", [(f"(?!{server.base_url.rstrip('/')}).*", Ended)])

    def stop_with_evalkit() -> None:
        os.read(sys.stdin.fileno(), 1)
        manager = server.kernel_manager
        kernels = [manager.get_kernel(name).provisioner.process for name in manager.list_kernel_ids()]
        server.io_loop.add_callback(server.stop)
        # Now and then Jupyter's own shutdown hangs. No saved answer depends on it.
        time.sleep(SHUTDOWN_SECONDS)
        for kernel in filter(None, kernels):
            kernel.kill()
            kernel.wait()
        os._exit(0)

    threading.Thread(target=stop_with_evalkit, daemon=True).start()
    server.io_loop.add_callback(Path(f"{server.port}.port").touch)
    server.start()


if __name__ == "__main__":
    _serve()
