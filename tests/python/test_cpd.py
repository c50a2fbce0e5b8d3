"""starmeans.cp_als."""

from typing import Any

import numpy as np
import pytest
from starmeans import InputError, cp_als
from support import low_rank_tensor


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_recovers_a_tensor_of_low_rank(dtype: Any) -> None:
    indices, values, dense = low_rank_tensor()
    result = cp_als(indices, values, 2, max_iter=100, tol=1e-7, dtype=dtype)
    model = np.einsum("r,ir,jr,kr->ijk", result.weights, *result.factors)
    assert np.linalg.norm(model - dense) < 0.01 * np.linalg.norm(dense)
    assert result.fit > 0.99


def test_shape_start_and_index_types() -> None:
    indices, values, _ = low_rank_tensor()
    first = cp_als(indices, values, 2, shape=(11, 7, 5), max_iter=2, tol=0)
    assert [factor.shape for factor in first.factors] == [(11, 2), (7, 2), (5, 2)]
    columns = np.asfortranarray(indices, np.uint8)
    resumed = cp_als(columns, list(values), 2, shape=(11, 7, 5), max_iter=1, init=first.factors)
    unbroken = cp_als(indices, values, 2, shape=(11, 7, 5), max_iter=3, tol=0)
    assert resumed.fit == pytest.approx(unbroken.fit, abs=1e-6)


def test_refusals() -> None:
    indices, values, _ = low_rank_tensor()
    for phrase, call in {
        "index -1 in mode 1": lambda: cp_als(indices - 1, values),
        "index 4294967296": lambda: cp_als(indices + 2**32, values),
        "whole numbers": lambda: cp_als(indices + 0.5, values),
        "314 values": lambda: cp_als(indices, values[1:]),
        "index 8 in mode 1": lambda: cp_als(indices, values, shape=(8, 7, 5)),
        "shapes": lambda: cp_als(indices, values, 2, init=[np.ones((2, 9))] * 3),
        "finite": lambda: cp_als(indices, values * np.nan),
    }.items():
        with pytest.raises(InputError, match=phrase):
            call()
