"""Runs the cells on stdin, a JSON list, in the kernel named. Prints each cell's output as JSON."""

import json
import sys

from jupyter_client.manager import start_new_kernel


def run(cell):
    output = []

    def collect(message):
        content = message["content"]
        output.append(content.get("text") or content.get("ename") or "")

    client.execute_interactive(cell, output_hook=collect, timeout=60)
    return "".join(output)


manager, client = start_new_kernel(kernel_name=sys.argv[1])
try:
    print(json.dumps([run(cell) for cell in json.load(sys.stdin)]))
finally:
    client.stop_channels()
    manager.shutdown_kernel()
