"""Writes a skewed sparse tensor in SPLATT's binary form, which both programs read quickly.

Usage: python -m bench.cpd_tensors FILE NONZEROS SIZE...
"""

import os
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

BLOCK = 1 << 18
# A prime above any size, so that multiplying by it permutes a mode's indices.
SCATTER = 2_654_435_761


def write(path: Path, count: int, sizes: list[int]) -> None:
    """Index floor(size * u^3) for uniform u: 1% of the slices hold 22% of the nonzeros.

    The modes are independent and the popular slices are scattered, so no order gives locality.
    """
    order = len(sizes)
    header = struct.pack(f"<iQQ{order + 2}I", 0, 4, 4, order, *sizes, count)

    with path.open("wb") as file, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        os.pwrite(file.fileno(), header, 0)

        def write_block(first: int) -> None:
            random = np.random.default_rng([count, order, first])
            length = min(BLOCK, count - first)
            for mode, size in enumerate([*sizes, 0]):
                u = random.random(length)
                if size:
                    popularity = (u * u * u * size).astype(np.int64)
                    words = (popularity * SCATTER % size).astype("<u4").tobytes()
                else:
                    words = (1 + 4 * u).astype("<f4").tobytes()
                os.pwrite(file.fileno(), words, len(header) + 4 * (mode * count + first))

        list(pool.map(write_block, range(0, count, BLOCK)))


if __name__ == "__main__":
    write(Path(sys.argv[1]), int(sys.argv[2]), [int(size) for size in sys.argv[3:]])
