"""Marks stacks in code that is freed at once, so that the next takes over its addresses."""

import gc

from marks import mark

gc.freeze()
addresses = []
for turn in range(300):
    names = {"mark": mark}
    blank_lines = "\n" * (turn % 7)
    source = f"def step{turn % 3}():\n{blank_lines} mark('reused')\nstep{turn % 3}()"
    exec(compile(source, f"<generated {turn % 5}>", "exec"), names)
    addresses.append(id(names[f"step{turn % 3}"].__code__))
    names.clear()
    gc.collect()  # a free-threaded build frees code only here
assert len(set(addresses)) < len(addresses) / 2
