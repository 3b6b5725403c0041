import contextlib
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support.checks import ROOT
from support.servers import Daemon, Pages

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    assert path, "install Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="session")
def pct():
    flags = ("--emulate", "xeon-6776p", "--config", ROOT / "examples/node.yaml")
    with Daemon("pct", "serve", *flags, "--node-name", "<b>node</b>") as daemon:
        yield daemon


@pytest.fixture(scope="session")
def site(pct):
    with Pages("--pct-node", pct.address) as daemon:
        yield daemon


@pytest.fixture
def visit(browser, site):
    """Opens an address in a browser profile of its own. The console must stay clean."""
    complaints = []

    def note(message):
        # The browser itself logs each reply with an error status, and each lost connection.
        is_from_api = "/api/v1/" in message.location.get("url", "")
        is_expected = is_from_api or "ERR_CONNECTION_REFUSED" in message.text
        if message.type in ("error", "warning") and not is_expected:
            complaints.append(message.text)

    with contextlib.ExitStack() as stack:

        def open_page(address="", **settings):
            url = address if "://" in address else site.url + address
            context = browser.new_context(
                permissions=["clipboard-read", "clipboard-write"], **settings
            )
            stack.callback(context.close)
            page = context.new_page()
            page.on("console", note)
            page.on("pageerror", lambda error: complaints.append(error.stack))
            page.on("request", lambda r: "//127.0.0.1:" in r.url or complaints.append(r.url))
            page.goto(url)
            return page

        yield open_page
    assert complaints == []
