"""What the tests of the installed package share."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Too much work to run on the calling thread, with k = 8.
MANY_ROWS = 40_000

MPI_AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def blobs(rows: int = 600, columns: int = 12, seed: int = 0) -> NDArray[np.float32]:
    """Overlapping groups of whole numbers from 0 to 127, which every element type holds."""
    random = np.random.default_rng(seed)
    centres = random.integers(0, 64, (8, columns))
    values = centres[random.integers(0, 8, rows)] + random.integers(0, 64, (rows, columns))
    return values.astype(np.float32)


def assert_same_fit(actual: Any, expected: Any) -> None:
    np.testing.assert_array_equal(actual.cluster_centers_, expected.cluster_centers_)
    np.testing.assert_array_equal(actual.labels_, expected.labels_)
    assert (actual.inertia_, actual.n_iter_) == (expected.inertia_, expected.n_iter_)


def low_rank_tensor() -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.float64]]:
    """The coordinates and values of a tensor of rank 2, and the tensor."""
    random = np.random.default_rng(0)
    factors = [random.standard_normal((size, 2)) for size in (9, 7, 5)]
    dense = np.einsum("ir,jr,kr->ijk", *factors)
    return np.argwhere(dense), dense[dense != 0], dense


def run_python(*arguments: str, ranks: int = 0, **variables: str) -> str:
    """Runs Python in this folder, and returns what it printed."""
    launcher = ["mpirun", "--oversubscribe", "-np", str(ranks)] if ranks else []
    process = subprocess.run(
        [*launcher, sys.executable, *arguments],
        cwd=Path(__file__).parent,
        env=os.environ | MPI_AS_ROOT | variables,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout
