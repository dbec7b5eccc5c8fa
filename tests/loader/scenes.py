"""Tiny real libraries and programs for the loader's scenarios."""

import sys
import sysconfig
from pathlib import Path

from support import Workspace

PYTHON = Path(sys.executable).resolve()
MODULE_SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")

# Opens each argument in turn. A prefix changes how: `?` may fail, `+` is RTLD_GLOBAL, `~` is
# RTLD_LAZY, and `!` calls the library's run(). NAME=VALUE calls setenv, and a number exits.
HOST = r"""
#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        char *word = argv[i];
        if (isdigit(*word)) return atoi(word);
        if (strchr(word, '=')) { putenv(word); continue; }
        size_t length = strspn(word, "?+~!");
        int flags = (memchr(word, '~', length) ? RTLD_LAZY : RTLD_NOW) |
                    (memchr(word, '+', length) ? RTLD_GLOBAL : 0);
        void *handle = dlopen(word + length, flags);
        if (!handle && memchr(word, '?', length)) continue;
        if (!handle) return fprintf(stderr, "%s\n", dlerror()), 1;
        if (memchr(word, '!', length)) printf("%d\n", ((int (*)(void))dlsym(handle, "run"))());
    }
}
"""

NEEDS_V1 = "int one(void); int run(void) { return one(); }"
NEEDS_V2 = "int two(void); int run(void) { return two(); }"


def rpath(directory):
    return f"-Wl,--disable-new-dtags,-rpath,{directory}"


def runpath(directory):
    return f"-Wl,--enable-new-dtags,-rpath,{directory}"


class Scene(Workspace):
    """A workspace that can build the usual cast, and run it."""

    def host(self, *flags):
        return self.program("host", HOST, *flags)

    def dependency(self, path, newest):
        """A library with one() as V1 and, if `newest` is 2, two() as V2."""
        source = "int one(void) { return 1; } int two(void) { return 2; }"
        versions = "V1 { global: one; local: *; };" + "V2 { global: two; } V1;" * (newest == 2)
        script = self.write(f"sources/v{newest}.map", versions)
        return self.library(path, source, f"-Wl,--version-script={script}")

    def old_and_new(self):
        return self.dependency("old/libdep.so.1", 1), self.dependency("new/libdep.so.1", 2)

    def extension(self, path, body="", *flags, cxx=False):
        """A Python module, named after `path`. `body` must define `int work(void)`, if anything."""
        name = Path(path).name
        source = f"""
            {body or "static int work(void) { return 0; }"}
            #include <Python.h>
            static struct PyModuleDef module = {{PyModuleDef_HEAD_INIT, "{name}"}};
            PyMODINIT_FUNC PyInit_{name}(void) {{ work(); return PyModule_Create(&module); }}
        """
        include = f"-I{sysconfig.get_path('include')}"
        return self.library(path + MODULE_SUFFIX, source, include, *flags, cxx=cxx)

    def diagnose(self, command, env=None, status=None):
        """The report on a run of `command`, with the trace and the run's stderr added."""
        self.traces += 1
        trace = self / f"run{self.traces}"
        result = self.gputrace("run", "-o", trace, "--", *command, env=env, status=status)
        return {**self.json("report", trace), "trace": trace, "text": result.stderr}

    def assert_healthy(self, command, env=None):
        report = self.diagnose(command, env, status=0)
        assert grave(report) == [], report["text"]
        assert report["health"]["notes"] == []
        return report

    def assert_cures(self, fix, command, env=None):
        """The command must work under the fix, untraced. Returns what it printed."""
        assert fix["verified"] in ("replay", "rerun")
        for line in fix["commands"]:
            self.run(["sh", "-ec", line], status=0)
        return self.run(command, {**(env or {}), **fix["env"]}, status=0).stdout


def grave(report):
    """The codes of the errors and warnings."""
    return [each["code"] for each in report["findings"] if each["severity"] != "note"]


def only(report, code, severity="error"):
    """The one finding with this code, which must have this severity."""
    found = [each for each in report["findings"] if each["code"] == code]
    assert [each["severity"] for each in found] == [severity], report.get("text", report)
    return found[0]


def said(finding):
    """All of a finding's words."""
    rows = [" ".join(str(cell) for cell in row.values()) for row in finding["evidence"]]
    fixes = [line for fix in finding["fixes"] for line in [fix["summary"], *fix["commands"]]]
    return "\n".join([finding["headline"], *rows, *finding["notes"], *fixes])
