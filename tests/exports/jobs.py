"""What the tests export."""

from support.synthetic import MIB, MS, SECOND, TORCH, US, Program, Trace

STEPS = 12
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
SCALE, SCALE_MANGLED = "scale(float*, int)", "_Z5scalePfi"
# As they are traced, and as every export must show them.
AWKWARD = {
    b"=cmd|' /C calc'!A0": "=cmd|' /C calc'!A0",
    b" @SUM(1)": " @SUM(1)",
    b"'-1": "'-1",
    b'a","b\\': 'a","b\\',
    b"x'); DROP TABLE kernels; --": "x'); DROP TABLE kernels; --",
    b"</details><img src=x> ```` [a](b)": "</details><img src=x> ```` [a](b)",
    b"\x1b[2J\r\n```\n# up": "\\x1b[2J\\x0d\\x0a```\\x0a# up",
    b"caf\xc3\xa9 \xff\xc0 %s%n": "café \\xff\\xc0 %s%n",
}


def job_write(path, host="node"):
    """Two ranks with one pid, on two hosts. A step is a copy and 6 kernels, 3 from a graph."""
    path.mkdir()
    for rank in range(2):
        rank_program(f"{host}{rank}", rank).write(path)
    return path


def rank_program(host, rank):
    program = Program(7, host=host, rank=rank, boot_ns=(1000 + 5000 * rank) * SECOND)
    program.at(3).allocate(0x1000, 64 * MIB)
    with program.capture(1):
        for _ in range(3):
            program.at(5).launch("node", 50 * US)
    with program.range("training"):
        for _ in range(STEPS):
            program.at(10).copy(MIB, 100 * US)
            with program.range("forward"), program.range("layer"):
                program.at(11, (TORCH, "linear", 99))
                program.launch(SCALE_MANGLED, 2 * MS, library="/env/lib/libops.so")
                program.at(12).allocate(0x2000, MIB)
                program.at(13).launch("add", MS)
            program.at(14).replay(1)
            program.at(15).launch(ALL_REDUCE, (1 + rank) * MS)
            program.at(16).wait()
            program.at(17).free(0x2000)
            program.host(MS)
    return program


def awkward_write(path):
    """Each awkward text names a kernel, its range, and the file and function that launch it."""
    with Trace(path).process() as program:
        for text in AWKWARD:
            with program.range(text):
                program.at(1, file=text, function=text).launch(text, MS)
    return path
