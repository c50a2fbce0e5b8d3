"""Turns what k-means is given into views of memory, copying only what the library cannot read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

from ._arrays import from_tensor, is_tensor
from ._errors import InputError

# Everything else becomes the first.
DTYPES = {np.dtype(name): name for name in ("float64", "float32", "float16", "uint8", "int8")}

# The bytes that the library spends on each shard.
SHARD_OVERHEAD = 80_000


@dataclass(frozen=True)
class Shard:
    values: NDArray[Any]  # For bfloat16, which NumPy lacks, its bits.
    dtype: str

    def numbers(self) -> NDArray[Any]:
        if self.dtype != "bfloat16":
            return self.values
        return (self.values.astype(np.uint32) << 16).view(np.float32)

    def converted(self, dtype: str) -> "Shard":
        if dtype == self.dtype:
            return self
        if len(self.values) == 0 and dtype == "bfloat16":
            return Shard(self.values.astype(np.int16), dtype)
        return Shard(self.numbers().astype(dtype), dtype)


def no_rows(columns: int) -> Shard:
    return Shard(np.empty((0, columns)), "float64")


def parts_of(X: Any) -> list[Any]:
    """A list of matrices is a list of shards. A list of rows is one matrix."""
    if isinstance(X, list | tuple) and X and len(getattr(X[0], "shape", ())) == 2:
        return list(X)
    return [X]


def read_shard(part: Any, least_rows: int) -> Shard:
    if is_tensor(part) and str(part.dtype) == "torch.bfloat16" and part.ndim == 2:
        import torch

        return Shard(from_tensor(part.detach().contiguous().view(torch.int16)), "bfloat16")
    values = from_tensor(part)
    is_matrix = isinstance(values, np.ndarray) and values.ndim == 2
    if is_matrix and values.dtype.type.__name__ == "bfloat16":  # JAX's, from ml_dtypes.
        return Shard(np.require(values.view(np.int16), requirements=["C", "A"]), "bfloat16")
    is_plain = is_matrix and type(values) is np.ndarray and values.dtype in DTYPES
    if not (is_plain and values.size > 0):
        # The library finds NaN in its first pass, and names its row and column.
        values = check_array(
            values,
            dtype=list(DTYPES),
            ensure_all_finite=False,
            ensure_min_samples=least_rows,
            estimator="KMeans",
            input_name="X",
        )
    if not (values.flags.c_contiguous and values.flags.aligned and values.dtype in DTYPES):
        values = np.require(values, values.dtype.newbyteorder("="), ["C", "A"])
    return Shard(values, DTYPES[values.dtype])


def dtypes_of(shards: list[Shard]) -> set[str]:
    """An empty shard has no say."""
    return {shard.dtype for shard in shards if len(shard.values) > 0}


def common_dtype(dtypes: set[str]) -> str:
    """One that holds every value of all of them."""
    if len(dtypes) == 1:
        return next(iter(dtypes))
    return "float64" if "float64" in dtypes else "float32"


def prepared(shards: list[Shard], dtype: str) -> list[Shard]:
    """The shards in one type. Thousands of tiny ones are joined: their copy costs the least."""
    shards = [shard.converted(dtype) for shard in shards]
    if len(shards) > 1000 and sum(s.values.nbytes for s in shards) < len(shards) * SHARD_OVERHEAD:
        return [Shard(np.concatenate([shard.values for shard in shards]), dtype)]
    return shards


def count_rows(shards: list[Shard]) -> int:
    return sum(len(shard.values) for shard in shards)


def is_mapped(arrays: list[NDArray[Any]]) -> bool:
    """Whether one lies in a file, whose pages the system may drop and read again."""
    addresses = np.array([array.ctypes.data for array in arrays], np.uint64)
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        span, _, _, _, _, *name = line.split()
        # Shared memory has a file's name too.
        if name and name[0].startswith(b"/") and not name[0].startswith((b"/dev/", b"/memfd:")):
            first, end = (int(address, 16) for address in span.split(b"-"))
            if ((first <= addresses) & (addresses < end)).any():
                return True
    return False


def read_doubles(value: Any) -> NDArray[np.float64]:
    """Converts what scikit-learn would. The caller checks the shape, and the library the values."""
    array = np.asarray(from_tensor(value))
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported")
    return np.require(array, np.float64, ["C", "A"])


def read_weights(sample_weight: Any, rows: int) -> NDArray[np.float64] | None:
    """One weight, or one for each row, or an array of them for each shard."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, list | tuple) and sample_weight and np.ndim(sample_weight[0]) == 1:
        sample_weight = np.concatenate([from_tensor(part) for part in sample_weight])
    weights = read_doubles(sample_weight)
    if weights.ndim == 0:
        return np.full(rows, weights)
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {rows} rows")
    return weights
