"""Traces written from Python, with exact times: for what a fake driver cannot stage.

    with Trace(work / "trace").process() as program:
        for _ in range(20):
            program.at(12).launch("scale", 2 * MS)
            program.at(13).wait()

A Program keeps the host's clock and each stream's, as a GPU would: a call takes CALL_NS, and its
work starts LATENCY_NS after it returns or when the stream is free. CUPTI's events are held back
until `deliver`, or the end.
"""

import contextlib
import re
from collections import defaultdict
from pathlib import Path

from support.frames import COLUMNS, RECORDS, encode, frame
from support.schema import FORMAT, record

US, MS, SECOND = 10**3, 10**6, 10**9
MIB = 1 << 20
CALL_NS = 4 * US
LATENCY_NS = 1 * US
SCRIPT = "/home/u/train.py"
PYTHON = "/env/lib/python3.12"
PACKAGES = f"{PYTHON}/site-packages"
TORCH = "/env/lib/python3.12/site-packages/torch/nn/functional.py"

LAUNCH, KERNEL, CORRELATION = FORMAT.EVENT_LAUNCH, FORMAT.EVENT_KERNEL, FORMAT.EVENT_CORRELATION
TIMING_STATES = {
    "on": 1,
    "off": 2,
    "no-cupti": 3,
    "failed": 4,
    "yielded": 5,
    "sampled": 6,
    "estimated": 7,
}
READING_PERIOD = 7
TO_DEVICE, TO_HOST = FORMAT.COPY_TO_DEVICE, FORMAT.COPY_TO_HOST
DEVICE_MEMORY, PINNED, PAGEABLE = FORMAT.MEMORY_DEVICE, FORMAT.MEMORY_PINNED, FORMAT.MEMORY_PAGEABLE


def columns(events):
    by_kind = defaultdict(list)
    for kind, *fields in events:
        by_kind[kind].append(fields)
    raw = encode(bytes(kind for kind, *_ in events))
    for kind, rows in by_kind.items():
        raw += encode(kind, len(rows[0]))
        raw += b"".join(encode(0, encode(*column)) for column in zip(*rows, strict=True))
    return raw


class Program:
    """One process. `timing` is a key of TIMING_STATES, and `boot_ns` sets its host's clock."""

    def __init__(
        self,
        pid,
        host="node",
        boot_ns=1000 * SECOND,
        timing="on",
        env=None,
        rank=None,
        command=("python", "train.py"),
        run="run",
        device=None,
    ):
        self.image = f"{host}-{pid}-1"
        self.pid = self.thread = pid
        self.start_ns = self.now = boot_ns
        self.timed = timing == "on"
        self.records, self.events, self.late = [], [], []
        self.numbers = defaultdict(dict)
        self.free_at = defaultdict(int)
        self.frame = self.stack = self.capturing = self.device = self.skew_ns = 0
        self.correlation = 1
        self.estimates = 0  # calls that the stopwatch has seen
        self.misjudged = 1  # its expectations, as a part of the truth; with 0 it times nothing
        self.reading_error_ns = 500
        self.misread = 1  # readings over the truth
        self.graphs = {}
        self.served = [0, 0, 0]  # the next launch's operation, FLOPs and bytes
        self.status = 0  # None if it never exits
        self.frame_events = 10000
        times = {"start_ns": boot_ns, "start_realtime_ns": 10**18 + pid}
        names = {
            "host": host,
            "run": run,
            "executable": "/env/bin/python",
            "directory": "/home/u",
        }
        self.record("IMAGE", pid=pid, parent_pid=1, glibc_version="2.36", **times, **names)
        self.record("COMMAND", words=[(word,) for word in command])
        for name, value in {**({} if rank is None else {"RANK": rank}), **(env or {})}.items():
            self.record("VARIABLE", name=name, value=str(value))
        self.record("CUDA", driver_version=13000)
        self.timing(timing)
        size = {"multiprocessors": 132, "memory_bytes": 80 << 30}
        limits = {"threads": 2048, "blocks": 32, "registers": 65536, "shared_bytes": 233472}
        self.record(
            "DEVICE", **{"name": "Test GPU", "major": 9, **size, **limits, **(device or {})}
        )

    def record(self, kind, /, **fields):
        self.records.append(record(kind, **fields))

    def numbered(self, kind, /, **fields):
        known, key = self.numbers[kind], repr(fields)
        if key not in known:
            known[key] = len(known) + 1
            self.record(kind, number=known[key], **fields)
        return known[key]

    def string(self, text):
        return self.numbered("STRING", text=text) if text else 0

    def library(self, path, build="1"):
        name = Path(path).name
        return self.numbered(
            "OBJECT", path=str(path), requested_as=name, soname=name, build_id=build
        )

    def timing(self, state, detail=""):
        time = self.now - self.start_ns
        self.record(
            "TIMING", time=time, state=TIMING_STATES[state], detail=detail, cupti_version=130000
        )
        self.timed = state == "on"
        self.estimated = state == "estimated"

    def window(self, is_open):
        self.timed = is_open
        self.events.append((FORMAT.EVENT_TIMING, self.now, 2 * is_open))

    def at(self, line, *inner, file=SCRIPT, function="main"):
        """Later calls come from this line, through the `inner` (file, function, line) frames."""
        self.frame = 0
        for frame_file, qualified, frame_line in [(file, function, line), *inner]:
            method = isinstance(qualified, str) and re.fullmatch(r"([A-Z]\w*)\.(\w+)", qualified)
            owner, name = method.groups() if method else ("", qualified)
            where = {"file": self.string(frame_file), "function": self.string(name)}
            where["owner"] = self.string(owner)
            self.frame = self.numbered("PYTHON_FRAME", caller=self.frame, line=frame_line, **where)
        return self

    def host(self, ns):
        self.now += ns

    def sample(self, ns, state="running", thread=None, **attributes):
        """Says what a thread does from now on, at the current line. The clock stays."""
        own, self.thread = self.thread, thread or self.thread
        self.span(state, ns, FORMAT.EVENT_SAMPLE, **attributes)
        self.thread = own

    def sampled(self, ns, state="running", **attributes):
        """Host work that the sampler sees."""
        self.sample(ns, state, **attributes)
        self.host(ns)

    def through(self, *libraries):
        """Later calls have these files on their native stack."""
        frames = [(self.library(path), 1) for path in libraries]
        self.stack = self.numbered("NATIVE_STACK", frames=frames) if frames else 0
        return self

    def call(self, kind, function, *fields, ns=CALL_NS, stream=1):
        where = [self.thread, self.string(function), stream, self.frame, self.stack]
        self.events.append((kind, self.now, ns, *where, *fields))
        self.now += ns

    def work_call(self, kind, function, *fields, node=0, ns=CALL_NS, stream=1):
        self.correlation = (self.correlation + 3) % 2**32
        if self.timed:
            middle = (self.now + ns // 2 + self.skew_ns) // 512 * 512
            self.late.append((CORRELATION, middle, self.thread, self.correlation))
        self.call(kind, function, self.capturing, node, *fields, ns=ns, stream=stream)

    def estimate(self, ns, stream=1):
        """The fields that the stopwatch adds to a call whose work takes this long."""
        if not self.estimated or self.capturing or ns is None:
            return [0, 0, 0]
        if not self.misjudged:
            return [0, 0, self.device + 1]
        self.estimates += 1
        reading = self.estimates * (self.estimates % READING_PERIOD == 0)
        if reading:
            ended = max(self.now, self.free_at[stream]) + ns + MS
            read = round(ns * self.misread)
            self.late.append((FORMAT.EVENT_READING, ended, reading, read, self.reading_error_ns))
        return [round(ns * self.misjudged), reading, self.device + 1]

    def run(self, kind, ns, *fields, stream=1, graph=(0, 0), start=None):
        """`ns` is None for work that never ends."""
        start = start or max(self.now + LATENCY_NS, self.free_at[stream])
        self.free_at[stream] = start + (10**15 if ns is None else ns)
        if self.timed and self.free_at[stream] < 10**15:
            self.late.append(
                (kind, start, ns, self.correlation, self.device, stream, *graph, *fields)
            )

    def launch(
        self,
        name,
        ns,
        blocks=1024,
        threads=256,
        stream=1,
        library=None,
        build="1",
        registers=32,
        shared=0,
    ):
        code = {"origin": 1, "object": self.library(library, build)} if library else {}
        code |= {"machine_architecture": 90, "ptx_architecture": 90, "registers": registers}
        kernel = self.numbered("KERNEL", name=self.string(name), **code)
        shape = [*(blocks if isinstance(blocks, tuple) else (blocks, 1, 1)), threads, 1, 1]
        ran = [self.string(name), *shape, registers, 0, shared]
        if self.capturing:
            self.graphs[self.capturing].append((ns, ran))
        node = (
            len(self.graphs.get(self.capturing, [])) if self.capturing and self.numbers_nodes else 0
        )
        fields = [kernel, *shape, shared, *self.served, *self.estimate(ns, stream)]
        self.work_call(LAUNCH, "cuLaunchKernel", *fields, node=node, stream=stream)
        self.served[1:] = 0, 0
        if not self.capturing:
            self.run(KERNEL, ns, *ran, stream=stream)

    @contextlib.contextmanager
    def operation(self, name, operands, flops, size, kind="product", causal=False, strided=False):
        """An operand is a type and its sizes: ("bf16", 64, 32). With `strided`, the last is."""
        items = [
            (getattr(FORMAT, f"ELEMENT_{type_name.upper()}"), 0, [(each,) for each in sizes])
            for type_name, *sizes in operands
        ]
        items[-1] = (items[-1][0], strided * FORMAT.OPERAND_STRIDED, items[-1][2])
        flags = causal * FORMAT.OPERATION_CAUSAL + ("::" in name) * FORMAT.OPERATION_OBSERVED
        described = {"kind": getattr(FORMAT, f"OPERATION_{kind.upper()}"), "flags": flags}
        number = self.numbered("OPERATION", name=self.string(name), operands=items, **described)
        self.served = [number, flops, size]
        yield
        self.served = [0, 0, 0]

    @contextlib.contextmanager
    def capture(self, graph, numbers_nodes=True):
        self.capturing, self.numbers_nodes, self.graphs[graph] = graph, numbers_nodes, []
        yield
        self.capturing = 0

    def replay(self, graph, knows_source=True):
        self.work_call(
            FORMAT.EVENT_GRAPH_LAUNCH,
            "cuGraphLaunch",
            0x7000 + graph,
            graph * knows_source,
            *self.estimate(sum(ns or 0 for ns, _ in self.graphs[graph])),
        )
        for node, (ns, ran) in enumerate(self.graphs[graph], 1):
            self.run(KERNEL, ns, *ran, graph=(graph, node))

    def copy(
        self,
        size,
        ns,
        direction=TO_DEVICE,
        pageable=False,
        synchronous=False,
        source=None,
        stream=1,
    ):
        function = "cuMemcpyHtoD" if direction == TO_DEVICE else "cuMemcpyDtoH"
        function += "" if synchronous else "Async"
        start = max(self.now + CALL_NS, self.free_at[stream])
        call_ns = start + ns - self.now if pageable or synchronous else CALL_NS
        fields = [
            size,
            direction,
            source or self.now,
            0x5000,
            *self.estimate(ns, stream),
            int(pageable and self.estimated),
        ]
        self.work_call(FORMAT.EVENT_COPY_CALL, function, *fields, ns=call_ns, stream=stream)
        sides = [PAGEABLE if pageable else PINNED, DEVICE_MEMORY][
            :: 1 if direction == TO_DEVICE else -1
        ]
        self.run(FORMAT.EVENT_COPY, ns, size, direction, *sides, stream=stream, start=start)

    def drain_ns(self):
        return max([0, *(free - self.now for free in self.free_at.values())])

    def wait(self):
        self.call(FORMAT.EVENT_WAIT, "cuCtxSynchronize", 0, ns=self.drain_ns() + US, stream=0)

    def block(self, seconds):
        """Begins a wait that does not return."""
        self.call(FORMAT.EVENT_BLOCKING, "cuCtxSynchronize", ns=0, stream=0)
        self.live(seconds)

    def live(self, seconds):
        self.deliver()
        for _ in range(seconds):
            self.now += SECOND
            self.events.append((FORMAT.EVENT_HEARTBEAT, self.now))
        self.status = None

    def allocate(self, address, size, ns=CALL_NS, kind=DEVICE_MEMORY):
        self.call(
            FORMAT.EVENT_ALLOCATION,
            "cuMemAlloc",
            kind,
            address,
            size,
            self.device + 1,
            ns=ns,
            stream=0,
        )

    def free(self, address):
        self.call(
            FORMAT.EVENT_FREE,
            "cuMemFree",
            DEVICE_MEMORY,
            address,
            0,
            1,
            ns=self.drain_ns() + CALL_NS,
            stream=0,
        )

    def load_module(self, ns):
        self.call(FORMAT.EVENT_SETUP, "cuModuleLoadData", 2, 0, ns=ns, stream=0)

    def fail(self, function, result, name, size=0, kernel=""):
        texts = {"function": function, "result_name": name, "kernel": kernel}
        strings = {field: self.string(text) for field, text in texts.items()}
        failure = self.numbered("FAILURE", result=result, python_frame=self.frame, **strings)
        self.call(FORMAT.EVENT_FAILURE, function, failure, size)

    @contextlib.contextmanager
    def range(self, name, domain=""):
        rest = [self.string(domain), 0]
        self.events.append((FORMAT.EVENT_RANGE, self.now, self.thread, 1, self.string(name), *rest))
        yield
        self.events.append((FORMAT.EVENT_RANGE, self.now, self.thread, 2, 0, *rest))

    def span(self, name, ns, kind=FORMAT.EVENT_SPAN, device=None, **attributes):
        items = [
            (self.string(key), *((self.string(value), 0) if isinstance(value, str) else (0, value)))
            for key, value in attributes.items()
        ]
        where = [0, self.thread] if device is None else [device + 1, 0]
        described = self.numbered("ATTRIBUTES", all=items) if items else 0
        self.events.append(
            (kind, self.now, ns, self.string(name), *where, described, self.frame, 0)
        )

    def counter(self, name, value):
        self.events.append(
            (FORMAT.EVENT_COUNTER, self.now, value, self.string(name), self.device + 1)
        )

    def deliver(self):
        self.events += self.late
        self.late = []

    def write(self, directory):
        self.deliver()
        if self.status is not None:
            self.record("EXIT", time=self.now - self.start_ns, status=self.status)
        (directory / f"{self.image}.journal").write_bytes(frame(RECORDS, 1, b"".join(self.records)))
        for index, start in enumerate(range(0, len(self.events), self.frame_events), 1):
            events = self.events[start : start + self.frame_events]
            content = frame(COLUMNS, index, columns(events), [event[1] for event in events])
            (directory / f"{self.image}.{index}.events").write_bytes(content)


class Trace:
    def __init__(self, path):
        self.path = path
        self.path.mkdir(exist_ok=True)

    @contextlib.contextmanager
    def process(self, **options):
        program = Program(100 + len(list(self.path.glob("*.journal"))), **options)
        yield program
        program.write(self.path)
