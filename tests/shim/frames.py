"""Writing frames by hand, as format/files.h defines them, to make traces that no shim would."""

import struct

HEADER = struct.Struct("<IIIHHQQQII")
HEADER_BYTES = HEADER.size + 4
BLOCK_BYTES = 128 << 10
IMAGE, STRING, NATIVE_STACK, PYTHON_FRAME = 1, 6, 7, 16


def number(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + number(value >> 7)


def fields(*values):
    return b"".join(number(v) if isinstance(v, int) else number(len(v)) + v for v in values)


def record(kind, *values):
    return fields(kind, fields(*values))


def image(pid=1, parent=b"", parent_frames=0):
    names = [b"host", b"run", b"/bin/made-up", b"/", b"2.36", parent]
    return record(IMAGE, pid, 0, pid, pid, *names, parent_frames)


def zstd_frame(raw):
    """Stored blocks, except that a block of one repeated byte takes four bytes."""
    packed = bytearray(b"\x28\xb5\x2f\xfd\xa0" + struct.pack("<I", len(raw)))
    for start in range(0, len(raw), BLOCK_BYTES):
        block = raw[start : start + BLOCK_BYTES]
        repeats = block.count(block[0]) == len(block)
        head = len(block) << 3 | repeats << 1 | (start + BLOCK_BYTES >= len(raw))
        packed += head.to_bytes(3, "little") + (block[:1] if repeats else block)
    return bytes(packed)


def frame(sequence, raw, version=1):
    packed = zstd_frame(raw)
    start = (0x184D2A57, HEADER_BYTES - 8, 0x63727467, version, 1)
    header = HEADER.pack(*start, sequence, 0, 0, len(packed), len(raw))
    checksum = 2166136261
    for byte in header:
        checksum = (checksum ^ byte) * 16777619 & 0xFFFFFFFF
    return header + struct.pack("<I", checksum) + packed


def frames_split(data):
    frames = []
    while data:
        size = HEADER_BYTES + HEADER.unpack_from(data)[-2]
        frames.append(data[:size])
        data = data[size:]
    return frames
