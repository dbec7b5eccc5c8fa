"""Fixtures for the tests of the shim."""

import pytest

pytest.register_assert_rewrite("twins")

from twins import Twins  # noqa: E402


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    return Twins(tmp_path_factory.mktemp("twins"))
