"""Under each real loader, a failed load is recorded, replayed as it happened, and cured."""

import pytest

from support import glibcs

HOST = """
    #include <dlfcn.h>
    int main(int argc, char **argv) { return !dlopen(argv[1], RTLD_NOW); }
"""


@pytest.mark.parametrize("version", glibcs.VERSIONS)
def test_an_old_library_on_the_path(work, version):
    shared = glibcs.flags(version, is_library=True)
    libraries = {}
    for name in ("old", "new"):
        script = f"-Wl,--version-script={work.write(f'{name}.map', name + ' { global: *; };')}"
        libraries[name] = work.library(f"{name}/libdep.so.1", "int value;", script, *shared)
    runpath = f"-Wl,--enable-new-dtags,-rpath,{work / 'new'}"
    source = "extern int value; int *use = &value;"
    plugin = work.library("plugin.so", source, libraries["new"], runpath, *shared)
    host = work.program("host", HOST, "-ldl", "-pthread", *glibcs.flags(version, is_library=False))

    env = {"LD_LIBRARY_PATH": work / "old"}
    trace = work.trace([host, plugin], env, glibcs.portable_shim(), status=1).trace
    report = work.json("report", trace)
    (finding,) = report["findings"]
    assert (finding["code"], finding["rule"]) == ("missing-symbol-version", "ld-library-path")
    assert finding["library"] == str(libraries["old"])
    assert report["health"]["notes"] == []
    work.run([host, plugin], {**env, **report["fix"]["env"]}, status=0)


@pytest.mark.parametrize("version", glibcs.VERSIONS)
def test_an_executable_stack_is_refused_from_2_41(work, version):
    shared = glibcs.flags(version, is_library=True)
    plugin = work.library("plugin.so", "int plugin;", "-Wl,-z,execstack", *shared)
    host = work.program("host", HOST, "-ldl", "-pthread", *glibcs.flags(version, is_library=False))
    refused = float(version) >= 2.41
    trace = work.trace([host, plugin], shim=glibcs.portable_shim(), status=int(refused)).trace
    codes = [finding["code"] for finding in work.json("report", trace)["findings"]]
    assert codes == ["load-denied"] * refused
