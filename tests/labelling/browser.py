"""Driving the screens with a browser, as a person would. The benchmark uses this too."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import psutil
from playwright.sync_api import expect, sync_playwright

from tests.processes import ends

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
# Seconds. Only a failing test waits this long.
_PATIENCE = int(os.environ.get("TEST_PATIENCE", 120))
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def _launched(launch, options):
    with sync_playwright() as playwright:
        browser = launch(playwright)
        context = browser.new_context(**{"viewport": {"width": 1280, "height": 760}} | options)
        context.set_default_timeout(_PATIENCE * 1000)
        expect.set_options(timeout=_PATIENCE * 1000)
        yield context
        browser.close()


def chromium(**options):
    settings = {"executable_path": CHROMIUM, "args": _FLAGS, "ignore_default_args": ["--hide-scrollbars"]}
    return _launched(lambda playwright: playwright.chromium.launch(**settings), options)


def chosen_browser(**options):
    """Chromium; or, with TEST_BROWSER=firefox-esr, that program, driven over WebDriver BiDi."""
    if "TEST_BROWSER" not in os.environ:
        return chromium(**options)
    settings = {"channel": "moz-firefox", "executable_path": shutil.which(os.environ["TEST_BROWSER"])}
    if options.get("has_touch"):
        settings["firefox_user_prefs"] = {"ui.primaryPointerCapabilities": 1}  # A finger.
    return _launched(lambda playwright: playwright.firefox.launch(**settings), options)


@contextmanager
def running(command):
    """`evalkit label` or `audit`, stopped afterwards with Ctrl-C. With --share, `url` is the first link."""
    command = [*command, "--no-browser", "--json"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    lab = SimpleNamespace(process=psutil.Process(process.pid))
    try:
        said = []
        while "://" not in (line := process.stderr.readline()):
            assert line, "".join(said)
            said.append(line)
        lab.url = line.split()[-1]
        yield lab
        started = lab.process.children(recursive=True)
        process.send_signal(signal.SIGINT)
        lab.result = json.loads(process.communicate(timeout=_PATIENCE)[0])
        assert process.returncode == 0
        assert all(map(ends, started))
    finally:
        process.kill()
        process.communicate()


def kernel_of(lab):
    (kernel,) = (p for p in lab.process.children()[0].children() if "ipykernel_launcher" in p.cmdline())
    return kernel


class Tab:
    """A tab on a screen, once that has come up by itself."""

    def __init__(self, context, url, *, start=True):
        self.page = context.new_page()
        self.page.goto(url)
        self.keys = self.page.keyboard
        self.screen = self.page.locator(".ek-screen")
        if "#" in url:
            self["start"].wait_for()
            if not start:
                return
            self.keys.press("Enter")
        self.wait_for_next(None)

    def __getitem__(self, name):
        return self.screen.locator(f".ek-{name}")

    @property
    def turn(self):
        return self.screen.get_attribute("data-turn")

    def run_all(self):
        with self.moving_on():
            self.page.get_by_role("button", name="Run All").click()
        return self

    def wait_for_next(self, turn):
        """Until the screen takes keys, on another turn than this."""
        ready = f".ek-screen[data-phase=ready]:not([data-keys=typing], [data-turn='{turn}'])"
        self.page.locator(ready).wait_for(timeout=_PATIENCE * 1000)

    @contextmanager
    def moving_on(self):
        turn = self.turn
        yield
        self.wait_for_next(turn)

    def press(self, keys):
        """Keys, separated by spaces, of which each leads to another turn."""
        for key in keys.split():
            with self.moving_on():
                self.keys.press(key)

    @property
    def slot(self):
        criterion = self["criterion[aria-current=true]"]
        return self.shown, criterion.text_content().split()[0] if criterion.count() else None

    def meaning(self, key):
        """The label that a key should store, told from the screen as `studies.study` fills it."""
        if self["pair"].count():
            return self["pair"].locator(".ek-text").nth(int(key) - 1).text_content()[0].lower()
        return int({"p": 1, "f": 0}.get(key, key))

    @property
    def shown(self):
        """The id of the item, told from its text as `workspaces.items` writes it."""
        return f"t{int(self['input'].inner_text().split()[-1]):03}" if self["input"].count() else None
