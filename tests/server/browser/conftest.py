import re
from functools import cache, partial

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.server.conftest import launch

expect.set_options(timeout=60_000)


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("firefox"):
        metafunc.parametrize("browser", ["chromium", "firefox-esr"], indirect=True)


@pytest.fixture(scope="package")
def launched():
    """Gives a browser by its program's name, and starts each only once."""
    with sync_playwright() as playwright:
        yield cache(partial(launch, playwright))


@pytest.fixture
def browser(request, launched):
    return launched(getattr(request, "param", "chromium"))


@pytest.fixture
def page(browser):
    """It must raise no error, and ask nothing of any other machine."""
    errors, urls = [], []
    with browser.new_context(timezone_id="UTC", viewport={"width": 1200, "height": 720}) as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: urls.append(request.url))
        yield page
    assert errors == []
    assert [url for url in urls if not re.match(r"(blob:)?http://127\.0\.0\.1:", url)] == []
