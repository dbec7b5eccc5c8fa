"""Fixtures for the tests of the shim."""

import subprocess

import pytest

pytest.register_assert_rewrite("twins")

from twins import Twins  # noqa: E402


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    return Twins(tmp_path_factory.mktemp("twins"))


@pytest.fixture(scope="session")
def unshare():
    """The start of a command that runs as root of namespaces of its own."""
    command = ["unshare", "--map-root-user", "--mount", "--uts", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*command, "true"], check=False, capture_output=True).returncode:
        pytest.skip("this user may not make namespaces")
    return command
