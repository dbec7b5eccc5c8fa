"""mark(name) makes the shim record a stack, and prints what Python says that stack is."""

import _ctypes
import os
import sys

FIRST_DIRECTORY = os.getcwd()


def absolute(file):
    path = os.path.normpath(os.path.join(FIRST_DIRECTORY, file))
    return path if os.path.exists(path) else file


def stack_from(frame):
    stack = []
    while frame:
        stack.append((absolute(frame.f_code.co_filename), frame.f_code.co_name, frame.f_lineno))
        frame = frame.f_back
    return stack


def expect(name, stack):
    os.write(1, ascii((name, stack)).encode() + b"\n")


def record(name):
    try:
        _ctypes.dlopen("/absent/" + name)
    except OSError as error:
        return error.__traceback__.tb_lineno


def mark(name, callers=()):
    stack, line = stack_from(sys._getframe()), record(name)
    expect(name, [(__file__, "record", line), *stack, *callers])
