"""Generates the rows, on the GPU when there is one, into one reused host buffer.

A mixture has 2,000 components with unit-normal centres and shares proportional to rank^-0.7.
Unit-normal noise is added, column j is scaled by j^-0.5, and all is rotated at random. Its
components overlap heavily, as embeddings do. Noise is independent unit normals, the worst case for
pruning.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

KINDS = ("mixture", "noise", "mixture+offset")
COMPONENTS = 2000
OFFSET = 10
INTEGER_SPREAD = 32  # The standard deviation of 8-bit rows.

CPU_CHUNK_VALUES = 1 << 22
GPU_CHUNK_VALUES = 1 << 26


@dataclass(frozen=True)
class Recipe:
    """A row is (normal + centre) @ transform + shift for a mixture, normal * gain + shift else."""

    kind: str
    dtype: str
    columns: int
    file: str = ""  # If given, the rows come from here instead.

    @property
    def is_mixture(self) -> bool:
        return self.kind != "noise"

    @property
    def is_integer(self) -> bool:
        return np.dtype(self.dtype).kind != "f"

    @property
    def working_dtype(self) -> str:
        """Widened float32 would be easier to sum exactly than real float64 is."""
        return "float64" if self.dtype == "float64" else "float32"

    @property
    def shift(self) -> int:
        return (OFFSET if self.kind == "mixture+offset" else 0) + 128 * (self.dtype == "uint8")

    @property
    def gain(self) -> float:
        if not self.is_integer:
            return 1.0
        variance = np.mean(2 / np.arange(1, self.columns + 1)) if self.is_mixture else 1.0
        return float(INTEGER_SPREAD / np.sqrt(variance))

    @cached_property
    def mixture(self) -> tuple[NDArray[Any], ...]:
        """The components' centres, the inner bounds of their shares in [0, 1], the transform."""
        random = np.random.default_rng(self.columns)
        centres = random.standard_normal((COMPONENTS, self.columns))
        totals = np.cumsum(np.arange(1, COMPONENTS + 1) ** -0.7)
        rotation, _ = np.linalg.qr(random.standard_normal((self.columns, self.columns)))
        transform = self.gain * np.arange(1, self.columns + 1)[:, None] ** -0.5 * rotation
        parts = (centres, totals[:-1] / totals[-1], transform)
        return tuple(part.astype(self.working_dtype) for part in parts)


# Each chunk is drawn whole from its own seed, so a row does not depend on how many follow it.


def fill_on_cpu(recipe: Recipe, rows: NDArray[Any]) -> None:
    chunk = max(1, CPU_CHUNK_VALUES // recipe.columns)
    mixture = recipe.mixture if recipe.is_mixture else None

    def fill(first: int) -> None:
        random = np.random.default_rng([1, first])
        values: NDArray[Any] = np.empty((chunk, recipe.columns), recipe.working_dtype)
        random.standard_normal(dtype=values.dtype, out=values)
        if mixture:
            centres, bounds, transform = mixture
            values = (values + centres[np.searchsorted(bounds, random.random(chunk))]) @ transform
        else:
            values *= recipe.gain
        values += recipe.shift
        if recipe.is_integer:
            values = values.round().clip(np.iinfo(rows.dtype).min, np.iinfo(rows.dtype).max)
        rows[first : first + chunk] = values[: len(rows) - first]

    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, range(0, len(rows), chunk)))


def fill_on_gpu(recipe: Recipe, rows: NDArray[Any]) -> None:
    import torch

    chunk = max(1, GPU_CHUNK_VALUES // recipe.columns)
    target = torch.from_numpy(rows)
    working = {"device": "cuda", "dtype": getattr(torch, recipe.working_dtype)}
    mixture = [torch.from_numpy(p).cuda() for p in recipe.mixture] if recipe.is_mixture else None
    for first in range(0, len(rows), chunk):
        torch.manual_seed(first)
        values = torch.randn(chunk, recipe.columns, **working)
        if mixture:
            centres, bounds, transform = mixture
            components = torch.searchsorted(bounds, torch.rand(chunk, **working))
            values = (values + centres[components]) @ transform
        else:
            values *= recipe.gain
        values += recipe.shift
        if recipe.is_integer:
            values = values.round().clip(np.iinfo(rows.dtype).min, np.iinfo(rows.dtype).max)
        part = values[: len(rows) - first].to(target.dtype)
        target[first : first + chunk].copy_(part, non_blocking=True)
    torch.cuda.synchronize()


def fill_from_file(recipe: Recipe, rows: NDArray[Any]) -> None:
    rows[:] = np.load(recipe.file, mmap_mode="r")[: len(rows)]


class RowStore:
    """Keeps the latest rows, and serves smaller requests for the same recipe from them."""

    def __init__(self, buffer: NDArray[np.uint8], use_torch: bool) -> None:
        self._buffer = buffer
        self._fill = fill_on_gpu if use_torch else fill_on_cpu
        self._recipe: Recipe | None = None
        self._count = 0

    def holds(self, recipe: Recipe, count: int) -> bool:
        return recipe == self._recipe and count <= self._count

    def rows(self, recipe: Recipe, count: int) -> NDArray[Any]:
        size = count * recipe.columns * np.dtype(recipe.dtype).itemsize
        rows = self._buffer[:size].view(recipe.dtype).reshape(count, recipe.columns)
        if not self.holds(recipe, count):
            (fill_from_file if recipe.file else self._fill)(recipe, rows)
            self._recipe, self._count = recipe, count
        return rows


def random_rows(rows: NDArray[Any], count: int) -> NDArray[np.float64]:
    return rows[np.random.default_rng(2).choice(len(rows), count, replace=False)].astype(np.float64)


def random_weights(count: int) -> NDArray[np.float64]:
    return np.random.default_rng(3).uniform(0.5, 1.5, count)
