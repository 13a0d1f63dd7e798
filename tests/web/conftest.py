import os
import shutil
import threading
from contextlib import contextmanager

import pytest
from live_support import until
from playwright.sync_api import sync_playwright

from rootzone.web.demo import demo_service
from rootzone.web.serve import listening, server_of


@contextmanager
def _served(service, token=None):
    with listening("127.0.0.1", 0, token) as (listener, _):
        server, port = server_of(service, token), listener.getsockname()[1]
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        until(lambda: server.started)
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="session")
def served():
    return _served


@pytest.fixture(scope="package")
def greenhouse(tmp_path_factory):
    """The demo's service, running, and its address."""
    with demo_service(tmp_path_factory.mktemp("live"), "ridge", 24) as service, service, _served(service) as address:
        until(lambda: len(service.board.outlook.daily), 90)
        yield service, address


@pytest.fixture(scope="package")
def browser():
    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, chromium_sandbox=not as_root)


@pytest.fixture
def page(browser):
    """A phone's. A script error, or anything that the page is refused, fails the test."""
    page, errors = browser.new_page(viewport={"width": 390, "height": 844}), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
    yield page
    page.close()
    assert not errors
