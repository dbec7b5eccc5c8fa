"""`export --format sqlite` and `csv`, as sqlite3 and pandas read them."""

import csv
import re

from jobs import AWKWARD, SCALE, STEPS, job_write
from readers import pandas, sqlite
from support import ROOT
from support.synthetic import MIB, MS, SCRIPT, TORCH, Trace


def rows(path, query):
    return [tuple(row.values()) for row in sqlite(path, query)]


def columns_by_table(path):
    tables = [name for (name,) in rows(path, "select name from sqlite_master")]
    return {t: [row["name"] for row in sqlite(path, f"pragma table_info({t})")] for t in tables}


def test_kernels_agree_with_the_command_under_every_filter(work, job, export):
    totals = "select name, count(*), sum(duration_ns) from kernels group by 1"
    seen = set()
    for options in [
        "",
        "--name ADD",
        "--step 2-3",
        "--rank 1",
        "--last 20ms",
        "--from 9ms --to 30ms",
        "--device 1",
    ]:
        kernels = work.json("kernels", *options.split(), job)["kernels"]
        expected = frozenset((k["name"], k["count"], k["total_ns"]) for k in kernels)
        assert set(rows(export("sqlite", job, *options.split()), totals)) == expected, options
        assert expected not in seen
        seen.add(expected)


def test_tables_join(job, export):
    path = export("sqlite", job)
    assert rows(path, "pragma integrity_check") == [("ok",)]
    launches = """select distinct k.short_name, l.function, k.line, k.range, k.in_graph, work_count
                  from kernels k join launches l using (process, launch) where k.category = 'other'
                  and k.start_ns > l.start_ns and k.name != 'add' order by 1"""
    assert rows(path, launches) == [
        ("node", "cuGraphLaunch", 5, "training", 1, 3),
        ("scale", "cuLaunchKernel", 11, "layer", 0, 1),
    ]
    stack = f"""select distinct depth, function, s.file, s.line from kernels k join stacks s
                on s.process = k.process and kind = 'python' and stack = python_stack
                where name = '{SCALE}' order by 1"""
    assert rows(path, stack) == [(0, "linear", TORCH, 99), (1, "main", SCRIPT, 11)]
    assert rows(path, "select distinct action, line, bytes, device, held_bytes from memory") == [
        ("allocate", 3, 64 * MIB, 0, 64 * MIB),
        ("allocate", 12, MIB, 0, 65 * MIB),
        ("free", 17, MIB, 0, 64 * MIB),
    ]
    transfers = "select count(*), kind, bytes, direction, source, destination from transfers"
    assert rows(path, transfers) == [(2 * STEPS, "copy", MIB, "HtoD", "pinned", "device")]
    assert rows(path, "select host, rank, pid, command, exit_status, gpu from processes") == [
        (f"node{rank}", rank, 7, "python train.py", 0, "Test GPU") for rank in (0, 1)
    ]
    steps = "select rank, kernels, communication_ns from steps where step = 5"
    assert rows(path, steps) == [(0, 6, MS), (1, 6, 2 * MS)]
    # The hosts' monotonic clocks are over an hour apart, and their wall clocks agree.
    assert len(rows(path, "select distinct start_ns from memory where line = 3")) == 1


def test_csv_and_sqlite_hold_the_same(job, export):
    database, directory = export("sqlite", job), export("csv", job, to="tables/")
    tables = columns_by_table(database)
    assert {file.name for file in directory.iterdir()} == {f"{table}.csv" for table in tables}
    for table, columns in tables.items():
        types = {"dtype_backend": "numpy_nullable", "dtype": {"build_id": "string"}}
        frame = pandas().read_csv(directory / f"{table}.csv", **types)
        assert list(frame.columns) == columns
        assert frame.to_dict("records") == sqlite(database, f"select * from {table}")
    assert export("csv", job).read_text() == (directory / "kernels.csv").read_text()
    assert (
        export("csv", job, "--table", "memory").read_text()
        == (directory / "memory.csv").read_text()
    )


def test_runs_concatenate(work, job, export):
    other = job_write(work / "other", host="rack")
    first, second = export("sqlite", job, to="a.db"), export("sqlite", other, to="b.db")
    appends = [f"insert into {t} select * from b.{t}" for t in columns_by_table(first)]
    sqlite(first, "; ".join([f"attach '{second}' as b", *appends]))
    joined = (
        "select k.host, count(*) from kernels k join launches using (process, launch) group by 1"
    )
    expected = dict.fromkeys(["node0", "node1", "rack0", "rack1"], 6 * STEPS)
    assert dict(rows(first, joined)) == expected
    frames = [pandas().read_csv(export("csv", trace)) for trace in (job, other)]
    assert pandas().concat(frames).groupby("host").size().to_dict() == expected


def test_a_kernel_without_a_time_has_null(work, export):
    with Trace(work / "trace").process(timing="no-cupti") as program:
        program.launch("scale", MS, blocks=7)
    path = export("sqlite", work / "trace")
    query = "select rank, start_ns, duration_ns, timing, grid_x from kernels"
    assert rows(path, query) == [(None, None, None, "off", 7)]
    assert any("CUPTI" in note for (note,) in rows(path, "select note from health"))


def test_a_recorded_run_has_libraries_findings_and_native_stacks(work, fake_cuda, export):
    script = "repeat 3 { launch scale 2000 }; wait"
    trace = fake_cuda.trace(script, {"FAKE_CUDA_FAIL": "cuLaunchKernel=209@3"}, status=None).trace
    work.gputrace("pack", "-o", "packed", trace, status=0)
    path = export("sqlite", "packed")
    [process] = work.json("libs", trace)["processes"]
    libraries = [(library["path"], library["rule"]) for library in process["libraries"]]
    assert rows(path, "select path, rule from libraries") == libraries
    assert rows(path, "select package from libraries where soname = 'libc.so.6'") == [("libc6",)]
    findings = [(f["code"], f["headline"]) for f in work.json("report", trace)["findings"]]
    assert findings
    assert rows(path, "select code, headline from findings") == findings
    assert rows(path, "select function from calls where error not null") == [("cuLaunchKernel",)]
    assert ("main",) in rows(path, "select function from stacks where kind = 'native'")


def test_awkward_names_stay_text(awkward, export):
    expected = [(text,) * 3 for text in AWKWARD.values()]
    assert rows(export("sqlite", awkward), "select name, range, file from kernels") == expected
    directory = export("csv", awkward, to="tables/")
    names = pandas().read_csv(directory / "kernels.csv")["name"]
    assert list(names.str.removeprefix("'")) == list(AWKWARD.values())
    for file in directory.iterdir():
        for row in csv.reader(file.read_text().splitlines()):
            assert all(cell.isprintable() and not re.match(" *[-=+@]", cell) for cell in row)


def test_every_table_and_column_is_documented(work, job, export):
    page = (ROOT / "docs" / "exports.md").read_text()
    common, *sections = page.split("\n## Tables\n")[1].split("\n## ")[0].split("\n### ")
    described = {section.split("`")[1]: common + section for section in sections}
    tables = columns_by_table(export("sqlite", job))
    assert list(described) == list(tables)
    for table, columns in tables.items():
        assert table in work.gputrace("export", "--help").stdout
        assert [column for column in columns if f"`{column}`" not in described[table]] == []
