"""Driving the screens in JupyterLab with Chromium, as a person would. The benchmark uses this too."""

import json
import shutil
import signal
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import psutil
from playwright.sync_api import expect, sync_playwright

from tests.processes import ends

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium(**options):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=_FLAGS, ignore_default_args=["--hide-scrollbars"]
        )
        context = browser.new_context(**{"viewport": {"width": 1280, "height": 760}} | options)
        context.set_default_timeout(60_000)
        expect.set_options(timeout=60_000)
        yield context
        browser.close()


@contextmanager
def running(command):
    """`evalkit label` or `audit`, stopped afterwards with Ctrl-C."""
    command = [*command, "--no-browser", "--json"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    lab = SimpleNamespace(process=psutil.Process(process.pid))
    try:
        said = []
        while "http://" not in (line := process.stderr.readline()):
            assert line, "".join(said)
            said.append(line)
        lab.url = line.strip()
        yield lab
        started = lab.process.children(recursive=True)
        process.send_signal(signal.SIGINT)
        lab.result = json.loads(process.communicate(timeout=30)[0])
        assert process.returncode == 0
        assert all(map(ends, started))
    finally:
        process.kill()
        process.communicate()


class Tab:
    def __init__(self, context, url):
        self.page = context.new_page()
        self.page.goto(url)
        self.screen = self.page.locator(".ek-screen")

    def __getitem__(self, name):
        return self.screen.locator(f".ek-{name}")

    @property
    def turn(self):
        return self.screen.get_attribute("data-turn")

    def run_all(self):
        # JupyterLab drops a Run All that comes in the moment before the notebook has a kernel.
        expect(self.page.locator(".jp-Toolbar-kernelName")).to_have_text("evalkit")
        self.page.wait_for_selector(".jp-Notebook-ExecutionIndicator[data-status=idle]", state="attached")
        before = self.turn if self.screen.count() else None
        self.page.get_by_role("button", name="Run All").click()
        self.wait_for_next(before)
        return self

    def wait_for_next(self, turn):
        self.page.wait_for_selector(f".ek-screen[data-phase=ready]:not([data-turn='{turn}'])")

    @contextmanager
    def moving_on(self):
        turn = self.turn
        yield
        self.wait_for_next(turn)

    def press(self, key):
        """A key that leads to another item."""
        with self.moving_on():
            self.page.keyboard.press(key)
