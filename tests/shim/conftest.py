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


@pytest.fixture(scope="session")
def fixed_addresses():
    """The start of a command for sanitizers, which fail at random under Linux 6.5's wider ASLR."""
    command = ["setarch", "--addr-no-randomize"]
    allowed = subprocess.run([*command, "true"], check=False, capture_output=True).returncode == 0
    return command if allowed else []
