"""The real runtimes and CUPTIs that scripts/fetch-old-cuda unpacks."""

from support.build import ROOT

OLD_CUDA = ROOT / ".deps" / "old-cuda"
OLD_RELEASES = ["11.8", "12.1", "12.8"]


def old_runtime(release):
    """Its libcudart, or None if it has not been fetched."""
    return next(OLD_CUDA.glob(f"{release}/nvidia/cuda_runtime/lib/libcudart.so.*"), None)
