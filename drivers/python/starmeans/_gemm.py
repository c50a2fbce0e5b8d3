"""Dense matrix products."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import as_numbers, is_tensor, whole_number
from ._errors import InputError
from ._ranks import Ranks
from ._session import session

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def _as_lines(matrix: NDArray[Any], dtype: type) -> NDArray[Any]:
    """The matrix itself if its rows or columns are contiguous and in order; otherwise a copy."""
    if matrix.dtype == dtype and matrix.flags.aligned:
        for lines in (matrix, matrix.T):
            between, within = lines.strides
            if within == matrix.itemsize and between >= within * lines.shape[1]:
                return matrix
    return np.array(matrix, dtype, order="C")


def _read_output(out: Any) -> NDArray[Any]:
    """Only what NumPy can write in place will do."""
    array = out.numpy() if is_tensor(out) else out
    if not isinstance(array, np.ndarray) or array.dtype.kind != "f" or not array.flags.writeable:
        raise InputError("out must be a writable array or CPU tensor of floating-point numbers")
    return array


def gemm(
    a: ArrayLike,
    b: ArrayLike,
    out: Any = None,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    precision: Literal["auto", "plain"] = "auto",
    gpu_memory: int | None = None,
    comm: "Intracomm | None" = None,
) -> NDArray[Any]:
    """Returns `alpha * a @ b + beta * out`, computed on all GPUs and cores.

    The matrices may be larger than the GPUs' memory. Those of float32 or float64 whose rows or
    columns are contiguous are used in place, so slices and `a.T` cost no copy.

    Parameters
    ----------
    a, b : matrices
        The product is in float32 if that holds the values of both, and otherwise in float64.
    out : matrix, optional
        Receives the result. It is not read if `beta` is 0.
    precision : {"auto", "plain"}
        "auto" lets a GPU split float32 for its tensor cores, where that loses no accuracy.
    gpu_memory : int, optional
        The most bytes to use on each GPU.
    comm : mpi4py.MPI.Intracomm, optional
        Makes the call collective. Each rank passes a band of the rows of `a` and a band of the
        columns of `b`, in rank order, and gets those columns of the result, with all their rows.
    """
    from . import _core

    ranks = Ranks(comm)
    with ranks.together():
        left, right = as_numbers(a, "a", 2), as_numbers(b, "b", 2)
        target = None if out is None else _read_output(out)
        alpha, beta = float(alpha), float(beta)
        if target is None and beta != 0:
            raise InputError(f"beta is {beta}, so there must be an out to scale")
        if precision not in ("auto", "plain"):
            raise InputError(f'precision is {precision!r}; it must be "auto" or "plain"')
        most_bytes = 0 if gpu_memory is None else whole_number(gpu_memory, "gpu_memory", 1)
    ranks.expect_same(alpha=repr(alpha), beta=repr(beta), precision=precision)

    given = [left, right] if target is None else [left, right, target]
    is_wide = any(matrix.size > 0 and not np.can_cast(matrix.dtype, "f4") for matrix in given)
    counts, wide = zip(*ranks.gather((len(left), is_wide)), strict=True)
    dtype = np.float64 if any(wide) else np.float32
    shape = (sum(counts), right.shape[1])
    with ranks.together():
        if target is None:
            target = np.empty(shape, dtype)
        if target.shape != shape:
            raise InputError(f"out has shape {target.shape}, but the product has {shape}")
        left, right, product = (_as_lines(matrix, dtype) for matrix in (left, right, target))
        if np.may_share_memory(product, left) or np.may_share_memory(product, right):
            product = product.copy()

    with session.call(comm) as call:
        _core.multiply(call, left, right, product, alpha, beta, precision == "plain", most_bytes)
    if product is not target:
        target[...] = product
    return target
