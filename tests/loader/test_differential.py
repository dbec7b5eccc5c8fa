"""The model of ld.so against the real one, on seeded random graphs of libraries.

For each start and each dlopen the two must agree on success, on every file in the order of
loading, and on where each symbol binds. Where the loader fails, its message must name one of the
model's problems. GPUTRACE_TEST_GRAPHS sets how many graphs are tried. GPUTRACE_TEST_GLIBC, such as
2.28, takes the loader from conda-forge's sysroot of that release in place of the system's.
"""

import functools
import os
import platform
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

from scenes import rpath, runpath
from support import BUILD, conda_prefix
from tiny_elf import Definition, Import, Library, Writer

GRAPHS = int(os.environ.get("GPUTRACE_TEST_GRAPHS", "400"))
GLIBC = os.environ.get("GPUTRACE_TEST_GLIBC")
NAMES = [f"lib{letter}.so" for letter in "abdefg"]
SYMBOLS = [f"sym{number}" for number in range(4)]
VERSIONS = ["V1", "V2"]
DIRECTORIES = ["p", "q", "r", "."]
SUBDIRECTORIES = [
    *(f"glibc-hwcaps/x86-64-v{level}" for level in (2, 3, 4)),
    *("tls", "x86_64", "haswell", "tls/x86_64", "lib64", "lib/x86_64-linux-gnu"),
]
if platform.machine() == "aarch64":
    SUBDIRECTORIES = ["tls", "aarch64", "atomics", "aarch64/atomics", "lib/aarch64-linux-gnu"]
DF_1_NOW, DF_1_NODEFLIB = 1, 0x800


def search_path(chance, root):
    def entry():
        directory = chance.choice(DIRECTORIES)
        forms = [f"{root}/{directory}"] * 4 + [
            directory,
            "",
            "$ORIGIN",
            "${ORIGIN}/../" + directory,
        ]
        forms += [f"{root}/{directory}/$LIB", f"{root}/{directory}/$PLATFORM/", "$ORIGINAL"]
        return chance.choice(forms)

    return ":".join(entry() for _ in range(chance.choice([1, 2, 3, 4, 6])))


def random_library(chance, root, name):
    def sometimes(share):
        return chance.random() < share

    library = Library(needed=chance.sample(NAMES, chance.choice([0, 0, 1, 1, 2])))
    versioned = [(file, version) for file in library.needed for version in VERSIONS]
    library.needed += [
        extra for extra in ("libm.so.6", "$ORIGIN/liba.so", "q/libb.so") if sometimes(0.05)
    ]
    if sometimes(0.9):
        library.strings["SONAME"] = name if sometimes(0.9) else chance.choice(NAMES)
    library.strings |= {
        tag: search_path(chance, root) for tag in ("RPATH", "RUNPATH") if sometimes(0.4)
    }
    library.flags_1 = DF_1_NOW * sometimes(0.2) | DF_1_NODEFLIB * sometimes(0.1)
    library.versions = VERSIONS[: chance.choice([0, 1, 2, 2, 2])]
    library.weak_needs = sometimes(0.1)
    symbols = chance.sample(SYMBOLS, len(SYMBOLS))
    for symbol in symbols[: chance.choice([0, 1, 1, 2])]:
        need = chance.choice(versioned) if versioned and sometimes(0.4) else None
        library.imports.append(Import(symbol, need, weak=sometimes(0.3), lazy=sometimes(0.3)))
    for symbol in symbols[len(library.imports) :]:
        versions = chance.sample(library.versions, chance.randint(0, len(library.versions)))
        for index, version in enumerate(versions or [None]):
            hidden = bool(version) and (index > 0 or sometimes(0.1))
            library.definitions.append(Definition(symbol, version, hidden))
    return Writer(library).file()


def lay_out(chance, root):
    """Writes some copies of each name, a few of them damaged, foreign or links."""
    files = []
    for name in NAMES:
        for directory in chance.sample(DIRECTORIES, chance.randint(2, 4)):
            path = (
                root
                / directory
                / (chance.choice(SUBDIRECTORIES) if chance.random() < 0.2 else "")
                / name
            )
            path.parent.mkdir(parents=True, exist_ok=True)
            data = random_library(chance, root, name)
            faults = [
                b"",
                b"text" * 30,
                data[:4] + b"\1" + data[5:],
                data[:18] + b"\xb7" + data[19:],
            ]
            if chance.random() < 0.1:
                path.symlink_to(chance.choice([*files, "gone"]))
            else:
                path.write_bytes(chance.choice(faults) if chance.random() < 0.06 else data)
                files.append(path)
    return files


def random_calls(chance, files, callers):
    calls = []
    for _ in range(6):
        flags = chance.choice([os.RTLD_NOW, os.RTLD_LAZY])
        flags |= chance.choice([0, 0, os.RTLD_GLOBAL, os.RTLD_GLOBAL, os.RTLD_DEEPBIND])
        caller = chance.choice(["", "", *callers])
        name = chance.choice(
            [*NAMES, *chance.sample(files, 3), "./p/libf.so", "$ORIGIN/../r/libd.so"]
        )
        calls += [os.RTLD_LAZY, "", caller] * bool(caller) + [flags, caller, name]
    return calls


def loads_in(output, root):
    """Each load's lines, with absolute paths."""
    loads = []
    for line in output.splitlines():
        kind, *words = line.split(" ")
        if kind in ("loaded", "failed"):
            loads.append({"outcome": kind, "object": [], "bound": [], "problem": [], "message": []})
        elif kind in ("object", "bound"):
            loads[-1][kind].append([os.path.normpath(root / word) for word in words])
        else:
            loads[-1][kind].append(" ".join(words))
    return loads


@functools.cache
def other_glibc():
    """The options to build with, and the libraries to preload, since no search would find them."""
    if not GLIBC:
        return [], []
    root = conda_prefix(f"sysroot_linux-64={GLIBC}") / "x86_64-conda-linux-gnu/sysroot"
    options = [f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/lib64", f"-L{root}/usr/lib64"]
    options += ["-ldl", f"-Wl,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2"]
    return options, [root / "lib64" / name for name in ("libc.so.6", "libm.so.6", "libdl.so.2")]


@pytest.fixture(scope="module")
def cast(module_work):
    """Programs and calling libraries with each kind of search path, in bin/."""
    source = [Path(__file__).with_name("observe.c"), *other_glibc()[0]]
    needed = module_work.library("link/liba.so", "", "-nostdlib")
    paths = [
        [],
        [rpath("$ORIGIN/../p:$ORIGIN/../q")],
        [runpath("$ORIGIN/../r:${ORIGIN}/../q/$LIB")],
    ]
    programs = [
        module_work.program(f"graph/bin/program{i}{len(needs)}", *source, *path, *needs)
        for i, path in enumerate(paths)
        for needs in ([], [needed])
    ]
    paths[1] = [rpath("$ORIGIN/../r")]
    callers = [
        module_work.library(f"graph/bin/caller{i}.so", *source, *path)
        for i, path in enumerate(paths)
    ]
    return programs, callers


def compare(work, cast, seed):
    """Returns the outcomes that were compared."""
    chance, root = random.Random(seed), work / "graph"
    for entry in set(root.iterdir()) - {root / "bin"}:
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    files = lay_out(chance, root)
    command = [chance.choice(cast[0]), *random_calls(chance, files, cast[1])]
    variables = {
        "LIBRARY_PATH": search_path(chance, root).replace(":", chance.choice(":;"), 1)
        if chance.random() < 0.8
        else None,
        "PRELOAD": chance.choice([None] * 12 + [files[0], "libb.so", f"libe.so {files[-1]}"]),
    }
    variables["PRELOAD"] = " ".join(map(str, [*other_glibc()[1], variables["PRELOAD"] or ""]))
    real = work.run(command, {f"LD_{name}": value for name, value in variables.items()}, cwd=root)
    predictor = [BUILD / "tests/loader/predict", *command]
    model = work.run(
        predictor, {f"PREDICT_{name}": value for name, value in variables.items()}, 0, cwd=root
    )
    observed = loads_in(real.stdout + "failed\n" * bool(real.returncode), root)
    predicted = loads_in(model.stdout, root)
    for index, seen in enumerate(observed[: len(predicted)]):
        expected = predicted[index]
        context = f"seed {seed}, load {index}: {command} {variables}\n{real}\n{model.stdout}"
        for part in ("outcome", "object", "bound"):
            assert seen[part] == expected[part], context
        message = " ".join(seen["message"]) or real.stderr
        if seen["outcome"] == "failed" and "Inconsistency detected" not in message:
            assert any(problem in message for problem in expected["problem"]), context
    return [load["outcome"] for load in observed]


def test_the_model_agrees_with_the_loader(module_work, cast):
    outcomes = Counter(
        outcome for seed in range(GRAPHS) for outcome in compare(module_work, cast, seed)
    )
    print(outcomes)
    assert min(outcomes["loaded"], outcomes["failed"]) > GRAPHS
