"""Prints, as JSON, what HolisticTraceAnalysis makes of a directory of Kineto files."""

import json
import sys

from hta.trace_analysis import TraceAnalysis

analysis = TraceAnalysis(trace_dir=sys.argv[1], include_last_profiler_step=True)
kinds, kernels = analysis.get_gpu_kernel_breakdown(
    visualize=False, duration_ratio=1, num_kernels=99
)
launches = analysis.get_cuda_kernel_launch_stats(ranks=[0], visualize=False)[0]
tables = {
    "temporal": analysis.get_temporal_breakdown(visualize=False),
    "kinds": kinds,
    "kernels": kernels,
    "launches": launches,
}
results = {name: json.loads(table.to_json(orient="records")) for name, table in tables.items()}
print(json.dumps({**results, "steps": [int(step) for step in analysis.get_profiler_steps()]}))
