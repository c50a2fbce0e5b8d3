"""CP decomposition of sparse tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._arrays import RandomState, as_doubles, as_numbers, seed_of, whole_number
from ._errors import InputError
from ._ranks import Ranks
from ._session import session

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

MOST = 2**32 - 1


@dataclass(frozen=True)
class CPResult:
    """The sum over r of `weights[r]` times the outer product of the factors' columns r."""

    weights: NDArray[np.float64]
    factors: list[NDArray[np.float64]]
    """One matrix for each mode, with columns of length 1."""
    fits: list[float]
    """1 - |tensor - model| / |tensor| after each iteration."""
    converged: bool

    @property
    def fit(self) -> float:
        """That of the last iteration."""
        return self.fits[-1]


def _sizes_spanned(indices: NDArray[Any], values: NDArray[Any]) -> list[int]:
    """Checks the coordinates, and returns the least shape that holds them."""
    if len(indices) != len(values):
        raise InputError(f"there are {len(indices)} rows of indices for {len(values)} values")
    if indices.size == 0:
        return [0] * indices.shape[1]
    if indices.dtype.kind not in "iu":
        raise InputError(f"indices has type {indices.dtype}; it must be of whole numbers")
    least, most = int(indices.min()), [int(column.max()) for column in indices.T]
    if least < 0 or max(most) >= MOST:
        row, mode = np.argwhere((indices < 0) | (indices.astype(np.uint64) >= MOST))[0]
        raise InputError(
            f"nonzero {row} has index {indices[row, mode]} in mode {mode + 1}; indices must be "
            f"from 0 to {MOST - 1}"
        )
    return [index + 1 for index in most]


def _joined(blocks: list[tuple[int, NDArray[np.float64]]]) -> NDArray[np.float64]:
    if len(blocks) == 1:
        return blocks[0][1]
    return np.concatenate([rows for _, rows in sorted(blocks, key=lambda block: block[0])])


def cp_als(
    indices: ArrayLike,
    values: ArrayLike,
    rank: int = 16,
    *,
    shape: Sequence[int] | None = None,
    max_iter: int = 10,
    tol: float = 1e-5,
    random_state: RandomState = 0,
    init: Sequence[ArrayLike] | None = None,
    dtype: DTypeLike = np.float64,
    gpu_memory: int | None = None,
    comm: "Intracomm | None" = None,
) -> CPResult:
    """Fits a sum of `rank` outer products to a sparse tensor, by alternating least squares.

    Parameters
    ----------
    indices : matrix of whole numbers, shape (nonzeros, modes)
        Coordinates from 0, in any order. Values at the same coordinates are summed. Errors
        number the modes from 1, as the program does.
    values : array, shape (nonzeros,)
    shape : sequence of int, optional
        By default the least that holds the coordinates.
    max_iter, tol
        It stops after `max_iter` iterations, or once the fit changes by less than `tol`.
    random_state : int, RandomState or None
        A whole number is the program's `--seed`.
    init : sequence of matrices, optional
        A factor for each mode, in place of a random start.
    dtype : float64 or float32
        What the computation is done in.
    gpu_memory : int, optional
        The most bytes to use on the GPU.
    comm : mpi4py.MPI.Intracomm, optional
        Makes the call collective. Each rank passes any share of the nonzeros, even none, and all
        get the whole result.
    """
    from . import _core

    ranks = Ranks(comm)
    with ranks.together():
        coordinates, numbers = as_numbers(indices, "indices", 2), as_numbers(values, "values", 1)
        spanned = _sizes_spanned(coordinates, numbers)
        rank = whole_number(rank, "rank", 1, MOST)
        max_iter, tol = whole_number(max_iter, "max_iter", 1, MOST), float(tol)
        sizes = None if shape is None else [whole_number(size, "a size", 1) for size in shape]
        if sizes is not None and len(sizes) != len(spanned):
            raise InputError(f"shape has {len(sizes)} modes, but indices has {len(spanned)}")
        if np.dtype(dtype) not in (np.float32, np.float64):
            raise InputError(f"dtype is {np.dtype(dtype)}; it must be float64 or float32")
        if gpu_memory is not None:
            gpu_memory = whole_number(gpu_memory, "gpu_memory", 1)
    single = bool(np.dtype(dtype) == np.float32)
    ranks.expect_same(
        modes=len(spanned), shape=sizes, rank=rank, max_iter=max_iter, tol=tol, float32=single
    )
    sizes = sizes or [max(mode) for mode in zip(*ranks.gather(spanned), strict=True)]

    def choose_start() -> tuple[list[NDArray[np.float64]], int]:
        start = [] if init is None else [as_doubles(each, "a factor of init", 2) for each in init]
        shapes, wanted = [each.shape for each in start], [(size, rank) for size in sizes]
        if init is not None and shapes != wanted:
            raise InputError(f"the factors of init have shapes {shapes}, but must have {wanted}")
        return start, seed_of(random_state)

    start, seed = ranks.from_first(choose_start)
    with ranks.together():
        tensor = _core.Tensor.with_room(sizes, len(numbers))
        if len(numbers) > 0:
            tensor.indices.reshape(coordinates.shape)[...] = coordinates
            tensor.values[...] = numbers

    with session.call(comm) as call:
        found = _core.decompose(call, tensor, rank, max_iter, tol, seed, start, single, gpu_memory)
    factors = [_joined(ranks.gather(block)) for block in found["blocks"]]
    return CPResult(found["weights"], factors, found["fits"], found["converged"])
