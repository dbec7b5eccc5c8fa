"""The right names load, but their symbols do not fit, or they do not belong together."""

import pytest

from scenes import NEEDS_V1, NEEDS_V2, PYTHON, grave, only, runpath, said

GREET = "#include <string>\nint greet(const std::string &name)"


def test_an_old_copy_lacks_a_symbol_that_has_no_version(scene):
    old = scene.library("old/libdep.so.1", "int one(void) { return 1; }")
    new = scene.library("new/libdep.so.1", "int two(void) { return 2; }")
    command = [scene.host(), scene.library("plugin.so", NEEDS_V2, new, runpath(new.parent))]
    env = {"LD_LIBRARY_PATH": old.parent}
    report = scene.diagnose(command, env, status=1)
    finding = only(report, "undefined-symbol")
    assert (finding["library"], finding["rule"]) == (str(old), "ld-library-path")
    scene.assert_cures(report["fix"], command, env)
    scene.assert_healthy(command)


def test_the_version_is_there_but_not_the_symbol(scene):
    script = scene.write("jit.map", "libjit.so.12 { global: *; };")
    old, new = (
        scene.library(
            f"{minor}/libjit.so.12",
            f"int link_12_{minor}(void) {{ return 0; }}",
            f"-Wl,--version-script={script}",
        )
        for minor in (0, 4)
    )
    source = "int link_12_4(void); int run(void) { return link_12_4(); }"
    command = [scene.host(), scene.library("plugin.so", source, new, runpath(new.parent))]
    report = scene.diagnose(command, {"LD_LIBRARY_PATH": old.parent}, status=1)
    assert "has link_12_0@libjit.so.12" in said(only(report, "undefined-symbol"))
    assert report["fix"]["env"] == {"LD_LIBRARY_PATH": None}


def test_a_symbol_that_nothing_defines(scene):
    report = scene.diagnose([scene.host(), scene.library("plugin.so", NEEDS_V1)], status=1)
    assert only(report, "undefined-symbol")["library"] is None
    assert report["fix"] is None


def test_opposite_string_abis(scene):
    body = GREET + " { return name.size(); }"
    library = scene.library("libgreet.so", body, "-D_GLIBCXX_USE_CXX11_ABI=0", cxx=True)
    source = GREET + ';\nextern "C" int run() { return greet("you"); }'
    plugin = scene.library("plugin.so", source, library, runpath(scene.path), cxx=True)
    host = scene.host()
    at_load = scene.diagnose([host, plugin], status=1)
    at_call = scene.diagnose([host, f"~!{plugin}"], status=127)
    untended = scene.json("report", scene.trace([host, f"~!{plugin}"], status=127).trace)
    for report in (at_load, at_call, untended):
        finding = only(report, "cxx-abi-mismatch")
        assert finding["library"] == str(library)
        assert "-D_GLIBCXX_USE_CXX11_ABI=0" in said(finding)
        assert "greet(std::string const&)" in said(finding)
    scene.assert_healthy([host, f"~{plugin}"])
    scene.library("libgreet.so", body, cxx=True)
    scene.assert_healthy([host, f"!{plugin}"])


def test_a_changed_signature(scene):
    library = scene.library("libc10.so", "namespace c10 { int warn(long) { return 0; } }", cxx=True)
    source = 'namespace c10 { int warn(int); } extern "C" int run() { return c10::warn(1); }'
    plugin = scene.library("plugin.so", source, library, runpath(scene.path), cxx=True)
    finding = only(scene.diagnose([scene.host(), plugin], status=1), "undefined-symbol")
    assert [row["value"] for row in finding["evidence"]] == ["c10::warn(int)", "c10::warn(long)"]


@pytest.mark.parametrize("binding", ["", "~"])
def test_two_libraries_export_one_function(scene, binding):
    first = scene.library("libfirst.so", "int helper(void) { return 1; }")
    source = "int helper(void) { return 2; } int run(void) { return helper(); }"
    second = scene.library("libsecond.so", source)
    host = scene.host()
    report = scene.diagnose([host, f"+{first}", f"{binding}!{second}"], status=0)
    finding = only(report, "symbol-clash", "warning")
    assert (finding["library"], finding["requester"]) == (str(first), str(second))
    assert "helper" in finding["headline"]
    uses = scene.json("why", "helper", report["trace"])["symbols"]
    assert [(use["file"], use["bound_to"], use["basis"]) for use in uses] == [
        (str(first), None, None),
        (str(second), str(first), "observed"),
    ]
    assert scene.assert_healthy([host, first, f"!{second}"])["findings"] == []


def test_the_layers_of_one_library_do_not_clash(scene):
    source = "int helper(void) { return 2; } int run(void) { return helper(); }"
    first, second = (scene.library(f"libmkl_{layer}.so", source) for layer in ("core", "avx2"))
    assert scene.assert_healthy([scene.host(), f"+{first}", f"!{second}"])["findings"] == []


def test_two_openmp_runtimes(scene):
    names = ["libgomp-a34b3233.so.1", "libiomp5.so", "libomp.so.5"]
    gnu, intel, llvm = (scene.library(name, "int x;") for name in names)
    host = scene.host()
    only(scene.assert_healthy([host, gnu, intel]), "duplicate-openmp", "note")
    only(scene.diagnose([host, intel, llvm]), "duplicate-openmp", "warning")
    assert scene.assert_healthy([host, gnu])["findings"] == []


def test_one_family_from_two_installations(scene):
    own = scene.library("wheel/libcublasLt.so.12", "int one(void) { return 1; }")
    foreign = scene.library("toolkit/libcublasLt.so.12", "int one(void) { return 7; }")
    lead = scene.library("wheel/libcublas.so.12", NEEDS_V1, own, runpath("$ORIGIN"))
    command, env = [scene.host(), f"!{lead}"], {"LD_LIBRARY_PATH": foreign.parent}
    finding = only(scene.diagnose(command, env, status=0), "mixed-library-family", "warning")
    assert finding["library"] == str(foreign)
    assert scene.assert_cures(finding["fixes"][0], command, env) == "1\n"
    scene.assert_healthy(command)


def test_two_wheels_own_one_file(scene):
    site, file = "env/lib/python3.11/site-packages", "nvidia/nccl/lib/libnccl.so.2"
    library = scene.library(f"{site}/{file}", "int x;")
    size = library.stat().st_size
    scene.write(f"{site}/nvidia_nccl_cu11-2.14.3.dist-info/RECORD", f"{file},sha256=a,{size}\r\n")
    scene.assert_healthy([scene.host(), library])
    scene.write(f"{site}/nvidia_nccl_cu12-2.19.3.dist-info/RECORD", f"{file},sha256=b,1\r\n")
    report = scene.diagnose([scene / "host", library], status=0)
    assert grave(report) == ["package-overwritten"]
    assert "nvidia-nccl-cu11 has overwritten libnccl.so.2 of nvidia-nccl-cu12" in report["text"]


def test_a_function_that_ctypes_asks_for(scene):
    old = scene.library("old/libdep.so.1", "int one(void) { return 1; }")
    new = scene.library("new/libdep.so.1", "int two(void) { return 2; }")
    env = {"LD_LIBRARY_PATH": f"{old.parent}:{new.parent}"}
    opening = "import ctypes; dep = ctypes.CDLL('libdep.so.1')\n"
    command = [PYTHON, "-c", opening + "dep.two()"]
    report = scene.diagnose(command, env, status=1)
    assert only(report, "undefined-symbol")["library"] == str(old)
    scene.assert_cures(report["fix"], command, env)
    probing = [PYTHON, "-c", opening + "hasattr(dep, 'two')\n1 / 0"]
    assert scene.diagnose(probing, env, status=1)["findings"] == []
