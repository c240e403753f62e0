"""Fixtures for tests in a real browser."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.programs import require

expect.set_options(timeout=20_000)


# While Playwright runs, this thread has an event loop, which other tests must not find.
@pytest.fixture(scope="module")
def browser():
    program = require("chromium", "sudo apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def errors():
    """What the page's console complained of. A test removes those that it means to cause."""
    return []


@pytest.fixture
def page(browser, errors, start_server):
    """A page whose timers the test can run ahead, with `page.clock`.

    It asks for `start_server` so as to close before any server that it polls.
    """
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda m: m.type in ("error", "warning") and errors.append(m.text))
        page.clock.install()
        yield page
    assert errors == []
