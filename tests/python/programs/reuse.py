"""Marks stacks in code that is freed at once, so that the next takes over its addresses."""

import gc

from marks import mark

PADDING = " padding = 1\n" * 40
NAME = "é" * 40


# One thing changes at a time, far from both ends of the string or line table that holds it.
def variants():
    for turn in range(100):
        yield "step", "<generated>", turn % 7
    for turn in range(100):
        yield "step", f"<{NAME}{turn % 5}{NAME}>", 0
    for turn in range(100):
        yield f"{NAME}{turn % 3}{NAME}", "<generated>", 0


gc.freeze()
addresses = []
for function, file, blank_count in variants():
    names = {"mark": mark}
    body = PADDING + "\n" * blank_count + " mark('reused')\n" + PADDING
    exec(compile(f"def {function}():\n{body}{function}()", file, "exec"), names)
    code = names[function].__code__
    addresses.append(id(code))
    # The shim may have filled in these hashes. Those of the copies are Python's own.
    table = code.co_linetable if hasattr(code, "co_linetable") else code.co_lnotab
    assert hash(table) == hash(bytes(bytearray(table)))
    assert hash(code.co_filename) == hash(file.encode().decode())
    del code, table
    names.clear()
    gc.collect()  # a free-threaded build frees code only here
assert len(set(addresses)) < len(addresses) / 2
