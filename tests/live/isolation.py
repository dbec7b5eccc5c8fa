"""Private namespaces: launchers listen on every interface, so theirs has only the loopback."""

import shlex
import subprocess

import pytest


def isolated(command, setup="true"):
    """`command`, as root of its own network, mounts and host name, after the shell line `setup`."""
    # Anything that is left running ends with the process namespace.
    unshare = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc"]
    for prefix in [[*unshare, "--kill-child"], [*unshare, "--kill-child", "--map-root-user"]]:
        if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode == 0:
            line = f"ip link set lo up && {setup} && {shlex.join(map(str, command))}"
            return [*prefix, "sh", "-c", line]
    return pytest.skip("this system allows no namespaces")
