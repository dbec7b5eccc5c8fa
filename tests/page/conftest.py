"""One Chromium for all the tests."""

import shutil

import pytest

from support.browser import Browser


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def browser(chromium):
    """Any console message, exception or network request fails the test."""
    chromium.problems.clear()
    yield chromium
    assert chromium.problems == []
