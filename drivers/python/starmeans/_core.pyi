"""The compiled module; see drivers/python/bindings."""

from collections.abc import Callable
from enum import Enum
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

def set_interrupted(interrupted: bool, /) -> None: ...

class Call: ...

class Workers:
    def __init__(self, communicator: int | None) -> None: ...
    def close(self) -> None: ...
    @property
    def gpus(self) -> int: ...
    def call(self, together: bool, on_caller: bool, interruptible: bool, /) -> Call: ...

class Dtype(Enum):
    float32 = ...
    float64 = ...
    float16 = ...
    bfloat16 = ...
    uint8 = ...
    int8 = ...

class Rows:
    def __init__(
        self,
        arrays: list[NDArray[Any]],
        dtype: Dtype,
        is_mapped: Callable[[], bool],
        cosine: bool,
        weights: NDArray[np.float64] | None,
        batch_rows: int,
        gpu_memory: int,
    ) -> None: ...

class Fitted(TypedDict):
    centroids: NDArray[np.float64]
    labels: NDArray[np.int32]
    inertia: float
    n_iter: int
    stop_reason: str
    empty_clusters: int

def fit(
    call: Call,
    rows: Rows,
    n_clusters: int,
    random_init: bool,
    start: NDArray[np.float64] | None,
    n_init: int,
    seed: int,
    max_iter: int,
    tol: float,
    inertia_tol: float,
    report: Callable[[int, int], None] | None,
) -> Fitted: ...
def predict(
    call: Call, rows: Rows, centroids: NDArray[np.float64], /
) -> tuple[NDArray[np.int32], float]: ...
def transform(
    call: Call, rows: Rows, centroids: NDArray[np.float64], out: NDArray[Any]
) -> None: ...
def multiply(
    call: Call,
    a: NDArray[Any],
    b: NDArray[Any],
    c: NDArray[Any],
    alpha: float,
    beta: float,
    plain: bool,
    gpu_memory: int,
) -> None: ...

class Tensor:
    @staticmethod
    def with_room(sizes: list[int], count: int, /) -> Tensor: ...
    @property
    def indices(self) -> NDArray[np.uint32]: ...
    @property
    def values(self) -> NDArray[np.float64]: ...

class Decomposed(TypedDict):
    weights: NDArray[np.float64]
    blocks: list[tuple[int, NDArray[np.float64]]]
    fits: list[float]
    converged: bool

def decompose(
    call: Call,
    tensor: Tensor,
    rank: int,
    max_iter: int,
    tol: float,
    seed: int,
    start: list[NDArray[np.float64]],
    single: bool,
    gpu_memory: int | None,
) -> Decomposed: ...
