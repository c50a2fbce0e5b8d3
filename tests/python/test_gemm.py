"""starmeans.gemm. Small whole numbers make every product exact."""

import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from starmeans import InputError, gemm

LAYOUTS: dict[str, Callable[[Any], Any]] = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "block": lambda matrix: np.pad(matrix, 2)[2:-2, 2:-2][: len(matrix), : matrix.shape[1]],
    "strided": lambda matrix: np.repeat(matrix, 2, axis=1)[:, ::2],
    "reversed": lambda matrix: matrix[::-1].copy()[::-1],
}


def whole(rows: int, columns: int, dtype: Any = np.float64) -> Any:
    return np.random.default_rng([rows, columns]).integers(-9, 9, (rows, columns)).astype(dtype)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_layouts_and_shapes(layout: str, dtype: Any) -> None:
    for m, n, k in [(70, 50, 30), (1, 5, 3), (5, 1, 3), (4, 3, 1), (0, 3, 2), (2, 3, 0)]:
        a, b, c = (LAYOUTS[layout](whole(*shape, dtype)) for shape in [(m, k), (k, n), (m, n)])
        np.testing.assert_array_equal(gemm(a, b), a @ b)
        expected = 2 * a @ b - 3 * c
        assert gemm(a, b, c, alpha=2, beta=-3) is c
        np.testing.assert_array_equal(c, expected, strict=True)


def test_types_and_overlap() -> None:
    a = whole(20, 20, np.float32)
    assert gemm(a, a.astype(np.uint8)).dtype == np.float32
    np.testing.assert_array_equal(gemm([[1, 2]], [[3], [4]]), [[11.0]], strict=True)
    np.testing.assert_array_equal(gemm(np.broadcast_to(a[0], (5, 20)), a)[3], a[0] @ a)
    expected = a @ a.T
    np.testing.assert_array_equal(gemm(a, a.T, a), expected)


def test_slices_and_transposes_are_not_copied() -> None:
    a, out = whole(400, 400), np.empty((400, 400))
    gemm(a, a)
    tracemalloc.start()
    gemm(a[:, :300], a.T[:300], out.T)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < a.nbytes / 10
    np.testing.assert_array_equal(out, a[:, :300] @ a.T[:300])


def test_refusals() -> None:
    a = whole(4, 3)
    for phrase, call in {
        "as many columns": lambda: gemm(a, a),
        "out has shape": lambda: gemm(a, a.T, a),
        "must be an out": lambda: gemm(a, a.T, beta=1),
        "writable": lambda: gemm(a, a.T, np.zeros((4, 4), int)),
        "complex": lambda: gemm(a * 1j, a.T),
    }.items():
        with pytest.raises(InputError, match=phrase):
            call()
