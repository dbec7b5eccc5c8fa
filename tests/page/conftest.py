"""One Chromium for all the tests."""

import pytest

from support.browser import Browser


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def browser(chromium):
    """Any console message, exception or network request fails the test."""
    chromium.problems.clear()
    yield chromium
    assert chromium.problems == []
