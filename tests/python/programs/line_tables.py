"""Holds lines_find, in the library named, against Python for each instruction of some modules."""

import argparse
import ctypes
import dataclasses
import dis
import sys

lines_find = ctypes.CDLL(sys.argv[1]).lines_find
lines_find.argtypes = [ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int]
FORMAT = min(max(sys.version_info.minor - 9, 0), 2)


def check(code):
    table = code.co_linetable if FORMAT else code.co_lnotab
    starts = dict(dis.findlinestarts(code))
    count, line = 0, None
    for offset in range(0, len(code.co_code), 2):
        line = starts.get(offset, line)
        if line is not None:
            found = lines_find(FORMAT, table, len(table), code.co_firstlineno, offset)
            assert found == line, (code, offset, found, line)
            count += 1
    return count + sum(check(inner) for inner in code.co_consts if hasattr(inner, "co_code"))


print(sum(check(each.__loader__.get_code(each.__name__)) for each in [argparse, dataclasses]))
