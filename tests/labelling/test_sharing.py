"""`--share` as its owner runs it and its people meet it: on a phone, over TLS, and behind a proxy."""

import asyncio
import os
import ssl
import subprocess
import threading
from contextlib import contextmanager

import pytest
import workspaces
from labelling.browser import CHROMIUM, Tab, chosen_browser, expect, running
from labelling.links import free_port, sharing
from labelling.sessions import stored
from labelling.studies import KINDS, study
from tornado.httpclient import AsyncHTTPClient
from tornado.web import Application, RequestHandler

import evalkit

pytestmark = [
    pytest.mark.browser,
    pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH"),
    pytest.mark.xdist_group("sharing"),
]


@pytest.fixture(scope="module")
def browser():
    with chosen_browser(ignore_https_errors=True, has_touch=True) as context:
        yield context


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    cert, key = (tmp_path_factory.mktemp("tls") / name for name in ("cert.pem", "key.pem"))
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=127.0.0.1"
    subprocess.run([*make.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    return cert, key


@contextmanager
def proxy(port, certificate):
    """Ends TLS and cuts off its path, and like nginx by default calls the server by its own address."""
    own, heard, loop = free_port(), [], asyncio.SelectorEventLoop()

    class Forward(RequestHandler):
        async def get(self, rest):
            request = self.request
            heard.append(f"{request.uri} {request.headers.get('Referer')}")
            headers = {name: value for name, value in request.headers.items() if name != "Host"}
            reply = await AsyncHTTPClient().fetch(
                f"http://127.0.0.1:{port}/{rest}",
                method=request.method,
                headers=headers,
                body=request.body or None,
                raise_error=False,
            )
            self.set_status(reply.code)
            for name, value in reply.headers.items():
                self.set_header(name, value)
            self.write(reply.body)

        post = get

    async def listen():
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(*certificate)
        return Application([("/team/labels/(.*)", Forward)]).listen(own, "127.0.0.1", ssl_options=tls)

    threading.Thread(target=loop.run_forever, daemon=True).start()
    server = asyncio.run_coroutine_threadsafe(listen(), loop).result()
    try:
        yield f"https://127.0.0.1:{own}/team/labels", heard
    finally:
        loop.call_soon_threadsafe(server.stop)
        loop.call_soon_threadsafe(loop.stop)


def test_behind_a_proxy_with_a_path_and_tls_until_the_link_is_revoked(browser, certificate, tmp_path):
    root, port = study(tmp_path, KINDS["pass_fail"]), free_port()
    with proxy(port, certificate) as (url, heard):
        flags = ["--share", "--annotator", "c", "--port", port, "--url", url, "--workspace", root]
        with running(workspaces.command("label", "s", *flags)) as shared:
            assert shared.url.startswith(f"{url}/#")
            tab = Tab(browser, shared.url)
            first = tab.slot
            tab.press("f")
            new = workspaces.cli(root, "label", "s", "--share", "--revoke", "c").out.split()[1]
            tab.keys.press("p")
            expect(tab.screen).to_have_text("✗ This link is wrong. Ask the person who sent it for a new one.")
            asked = len(heard)
            tab.page.wait_for_timeout(2200)
            assert len(heard) == asked
            tab.page.evaluate("link => { location.href = link }", new)
            expect(tab["welcome"]).to_contain_text("Hello, c")
            tab.page.close()
    assert (stored(root), shared.result["done"]) == ({first: (0, "")}, {"c": 1})
    assert {*heard} == {"/team/labels/ None"}


def tap(element):
    expect(element).to_be_in_viewport(ratio=1)
    box = element.bounding_box()
    assert min(box["width"], box["height"]) >= 44
    # Playwright sends no touch to Firefox, which so tests the phone's layout with clicks.
    element.click() if "TEST_BROWSER" in os.environ else element.tap()


def test_by_touch_on_a_phone_over_its_own_tls(browser, certificate, tmp_path):
    kind, wide = (
        KINDS["graded"],
        "| " + "a long heading | " * 8 + "\n" + "|---" * 8 + "|\n\n" + "Words. " * 400,
    )
    root = workspaces.study(
        tmp_path, rows=workspaces.items(2, output=wide), labelled=False, keys=kind.keys, tables=kind.tables
    )
    with sharing(root, certfile=certificate[0], keyfile=certificate[1]) as served:
        assert served.links["a"].startswith("https://127.0.0.1:")
        tab = Tab(browser, served.links["a"], start=False)
        tab.page.set_viewport_size({"width": 390, "height": 664})
        for text in ("Hello, a", "Each answer is saved at once", "Does it make sense?", "5: profound"):
            expect(tab["welcome"]).to_contain_text(text)

        def move(element):
            with tab.moving_on():
                tap(element)

        tap(tab["start"])
        tab.wait_for_next(None)
        first = tab.shown
        expect(tab["rubric"]).to_be_in_viewport(ratio=1)
        assert tab["main"].bounding_box()["height"] > 300
        assert tab.page.evaluate("document.documentElement.scrollWidth") == 390
        assert tab["main"].evaluate("main => main.scrollWidth <= main.clientWidth")
        tap(tab["box"])
        tab.keys.insert_text("Muddled.")
        move(tab["choice"].nth(1))
        move(tab["skip"])
        second = tab.shown
        move(tab["choice"].nth(4))
        move(tab["back"])
        tap(tab["box"])
        tab.keys.insert_text("Clear.")
        for element in (tab["save"], tab["choice"].nth(2), tab["choice"].nth(0)):
            move(element)
        expect(tab["end"]).to_contain_text("You labelled 2 items")
        tab.page.close()
    assert stored(root, "a") == {
        (first, "coherence"): (2, "Muddled."),
        (first, "depth"): (1, ""),
        (second, "coherence"): (5, "Clear."),
        (second, "depth"): (3, ""),
    }


def test_an_audit_by_touch_shows_that_the_answers_lie_below_a_long_item(browser, tmp_path):
    root = workspaces.study(tmp_path, rows=workspaces.items(1, output="Words. " * 400), labelled=False)
    given = workspaces.labels({"t000": True}, "a") + workspaces.labels({"t000": False}, "b")
    evalkit.import_labels("s", given, workspace=root)
    with sharing(root, "audit") as served:
        tab = Tab(browser, served.links["a"])
        tab.page.set_viewport_size({"width": 390, "height": 664})
        expect(tab["answers"]).to_be_in_viewport(ratio=0.99)
        tap(tab["choice"].nth(1))
        tab.keys.insert_text("b is right.")
        tap(tab["save"])
        expect(tab["end"]).to_contain_text("You resolved 1 item")
        tab.page.close()
    assert stored(root, "a", resolutions=True) == {("t000", None): (0, "b is right.")}


def test_an_item_comes_to_whoever_waits_when_another_closes_their_tab(browser, tmp_path):
    root = study(tmp_path, KINDS["pass_fail"]._replace(keys="labels_per_item = 1"), 1)
    with sharing(root) as served:
        holder = Tab(browser, served.links["a"])
        waiting = browser.new_page()
        waiting.goto(served.links["b"])
        expect(waiting.locator(".ek-end")).to_contain_text("Other people have 1 item open")
        if browser.browser.browser_type.name == "firefox":
            # It sometimes drops a request made while a page unloads, and the item then waits for silence.
            with holder.page.expect_response(lambda response: response.request.method == "POST"):
                holder.page.evaluate("dispatchEvent(new Event('pagehide'))")
        holder.page.goto("about:blank")
        # Sooner than silence alone would give it back.
        expect(waiting.locator(".ek-welcome")).to_contain_text("Hello, b", timeout=60_000)
