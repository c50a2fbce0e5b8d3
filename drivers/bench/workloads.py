"""The shapes that are timed, and their targets."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

M = 1_000_000
GB = 1_000_000_000

# The least speed-up over each class of peer where a workload states none of its own.
NO_SLOWER = 1.0
RESIDENT_TARGET = 2.0


@dataclass(frozen=True)
class Workload:
    name: str
    rows: int
    columns: int
    k: int
    target: float = NO_SLOWER  # For the whole fit, against the fastest peer from host memory.
    gpu_memory: int = 0  # A cap in bytes; 0 for none.
    file: str = ""  # A .npy file that holds the rows; without one they are generated.

    def scaled(self, factor: float) -> "Workload":
        if factor == 1:
            return self
        return replace(
            self,
            rows=max(self.k, round(self.rows * factor)),
            target=NO_SLOWER,
            gpu_memory=round(self.gpu_memory * factor),
        )


GPU_WORKLOADS = (
    Workload("copy-bound", 4 * M, 32, 2, target=8),
    Workload("small-k", 4 * M, 32, 32, target=8),
    Workload("compute-bound", 4 * M, 32, 16_384, target=2),
    Workload("large-buffer", 8 * M, 128, 2, target=8),
    Workload("index", 10 * M, 128, 1024, target=6),
    Workload("big-index", 10 * M, 128, 16_384, target=2),
    Workload("embeddings", 4 * M, 768, 4096, target=3),
    Workload("over-memory", 7_500_000, 1024, 2048, target=4, gpu_memory=20 * GB),
    Workload("far-over-memory", 64 * M, 128, 1024, target=2, gpu_memory=8 * GB),
)

CPU_WORKLOADS = (
    Workload("cpu-small-k", 2 * M, 32, 32, target=2),
    Workload("cpu-index", 300_000, 128, 1024, target=2),
    Workload("cpu-narrow", 1 * M, 3, 256, target=2),
)

BY_NAME = {workload.name: workload for workload in GPU_WORKLOADS + CPU_WORKLOADS}


def parse_workload(text: str) -> Workload:
    """A workload's name, FILE.npy:K, or ROWSxCOLUMNSxK with an optional k or M after each."""
    if named := re.fullmatch(r"(.+\.npy):([1-9]\d*)", text):
        rows, columns = np.load(named[1], mmap_mode="r").shape
        return Workload(Path(named[1]).stem, rows, columns, int(named[2]), file=named[1])
    if text in BY_NAME:
        return BY_NAME[text]
    if not re.fullmatch("x".join([r"[1-9]\d*[kM]?"] * 3), text):
        raise ValueError(f"{text!r} is neither ROWSxCOLUMNSxK nor one of {', '.join(BY_NAME)}")
    rows, columns, k = (int(n.replace("k", "000").replace("M", "000000")) for n in text.split("x"))
    if k > rows:
        raise ValueError(f"{text!r} has more clusters than rows")
    return Workload(text, rows, columns, k)
