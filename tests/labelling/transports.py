"""One tab on a screen, in JupyterLab or behind a link, and the ways in which each can stall or restart."""

import json
import threading
from contextlib import ExitStack, contextmanager

import nbformat
import workspaces
from labelling.browser import Tab, kernel_of, running
from labelling.links import free_port, sharing

from evalkit._workspace import BUNDLE

# In place of the notebook's last cell, so that each test can have a screen of its own.
CELL = """import json, pathlib
from evalkit import notebook

root, screen, arguments = json.loads(pathlib.Path({!r}).read_text())
os.chdir(root)
getattr(notebook, screen)(*arguments)"""


class InNotebook:
    def __init__(self, stack, browser, folder):
        root = workspaces.study(folder, rows=workspaces.items(1), labelled=False)
        self._wanted, book = root / "wanted.json", nbformat.read(BUNDLE / "notebooks/label.ipynb", 4)
        self._wanted.write_text(json.dumps([str(root), "labelling", ["s", "a"]]))
        book.cells[-1].source = CELL.format(str(self._wanted))
        nbformat.write(book, root / "notebooks/label.ipynb")
        command = workspaces.command("label", "s", "--annotator", "a", "--workspace", root)
        self._lab = stack.enter_context(running(command))
        self.tab = Tab(browser, self._lab.url)

    def open(self, root, screen="labelling", annotator="c", spot_check=None):
        arguments = ["s", annotator, *[spot_check] * bool(spot_check)]
        self._wanted.write_text(json.dumps([str(root), screen, arguments]))
        with self.tab.moving_on():
            # The click is an event for the old screen, which keeps its state once more.
            self.tab.page.evaluate(
                "addEventListener('click', () => sessionStorage.clear(), { once: true, capture: true })"
            )
            self.tab.page.get_by_role("button", name="Run All").click()
        return self.tab

    def reload(self):
        """Much quicker than JupyterLab's own reload, and it too makes a new screen and a new session."""
        self.tab.run_all()

    @contextmanager
    def stalled(self):
        kernel = kernel_of(self._lab)
        kernel.suspend()
        try:
            yield
        finally:
            kernel.resume()

    @contextmanager
    def down(self):
        """What is sent during the block is not heard. Afterwards the screen has a new kernel."""
        kernel = kernel_of(self._lab)
        self.tab.screen.evaluate("screen => screen.id = 'old'")
        kernel.suspend()
        yield kernel.kill
        if kernel.is_running():
            kernel.kill()
        self.tab.page.locator("#old").wait_for(state="detached")
        self.tab.wait_for_next(None)

    def is_back(self):
        return self.tab.page.locator(".ek-screen:not(#old)[data-phase=ready]").count()


class BehindLink:
    def __init__(self, stack, browser, _folder):
        self._server, self._port = stack.enter_context(ExitStack()), free_port()
        self._browser, self._flowing, self.tab = browser, threading.Event(), None
        self._flowing.set()

    def _serve(self):
        served = self._server.enter_context(sharing(*self._work, port=self._port, spot_check=self._size))
        reply = served.office.reply
        served.office.reply = lambda *request: self._flowing.wait() and reply(*request)
        return served.links

    def open(self, root, screen="labelling", annotator="c", spot_check=None):
        self._server.close()
        self._work, self._size = (root, "label" if screen == "labelling" else "audit"), spot_check
        if self.tab:
            self.tab.page.close()
        self.tab = Tab(self._browser, self._serve()[annotator])
        return self.tab

    def reload(self):
        self._server.close()
        self._serve()
        with self.tab.moving_on():
            self.tab.page.reload()

    @contextmanager
    def stalled(self):
        self._flowing.clear()
        try:
            yield
        finally:
            self._flowing.set()

    @contextmanager
    def down(self):
        self._server.close()
        yield lambda: None
        self._serve()
        self.tab.wait_for_next(None)

    def is_back(self):
        return True
