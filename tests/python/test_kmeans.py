"""The estimator's results, and the forms of input that it takes."""

import mmap
import subprocess
import sys
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.exceptions import NotFittedError
from starmeans import InputError, KMeans
from starmeans._rows import is_mapped
from support import MANY_ROWS, assert_same_fit, blobs


def fit(X: Any, sample_weight: Any = None, **parameters: Any) -> KMeans:
    return KMeans(8, random_state=3, max_iter=6, **parameters).fit(X, sample_weight=sample_weight)


def unaligned(X: Any) -> Any:
    return np.frombuffer(b"-" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


FORMS: dict[str, Callable[[Any], Any]] = {
    **{
        dtype: lambda X, dtype=dtype: X.astype(dtype)
        for dtype in ("float64", "float16", "uint8", "int8", "int64", ">f4", "object")
    },
    "bfloat16": lambda X: X.astype(ml_dtypes.bfloat16),
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "unaligned": unaligned,
    "lists": lambda X: X.tolist(),
    "list of rows": list,
    "data frame": lambda X: pd.DataFrame(X).add_prefix("x"),
    "polars shards": lambda X: [*map(pytest.importorskip("polars").from_numpy, np.split(X, 2))],
    "adjacent shards": lambda X: np.array_split(X, 7),
    "separate shards": lambda X: [X[:1].copy(), X[:0], X[1:400].copy(), X[400:].copy()],
    "tiny shards": lambda X: [part.copy() for part in np.array_split(X, 1001)],
    "mixed shards": lambda X: (X[:100].astype(np.uint8), np.asfortranarray(X[100:], np.float64)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_bits(form: str) -> None:
    X = blobs()
    expected, given = fit(X), FORMS[form](X)
    model = fit(given)
    assert_same_fit(model, expected)
    np.testing.assert_array_equal(model.predict(given), expected.labels_)
    np.testing.assert_array_equal(model.transform(given).astype("f4"), expected.transform(X))
    assert model.score(given) == -expected.inertia_


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("rows", [600, MANY_ROWS])
def test_equals_the_program(metric: str, rows: int, tmp_path: Path) -> None:
    X = blobs(rows)
    np.save(tmp_path / "rows.npy", X)
    options = ["-k", "8", "--seed", "3", "--max-iter", "6", "--metric", metric]
    program = [sys.executable, "-m", "starmeans", "fit", "rows.npy", "-o", "out", *options]
    subprocess.run(program, cwd=tmp_path, check=True, timeout=120)
    model = fit([part.copy() for part in np.array_split(X, 3)], metric=metric)
    np.testing.assert_array_equal(model.cluster_centers_, np.load(tmp_path / "out/centroids.npy"))
    np.testing.assert_array_equal(model.labels_, np.load(tmp_path / "out/labels.npy"))


def test_contiguous_input_is_not_copied(tmp_path: Path) -> None:
    X = blobs(MANY_ROWS, 32)
    np.save(tmp_path / "rows.npy", X)
    expected = fit(X)
    shards = [X[:999].copy(), X[999:].copy()]
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    for given in (X, X.astype(np.uint8), X.astype(ml_dtypes.bfloat16), mapped, shards):
        tracemalloc.start()
        model = fit(given)
        model.predict(given)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < X.size / 4
        assert_same_fit(model, expected)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_transform_and_weighted_score(metric: str) -> None:
    X = blobs(MANY_ROWS).astype(np.float64)
    weights = np.random.default_rng(1).random(len(X))
    model = fit(X, weights, metric=metric)
    seen = X / np.linalg.norm(X, axis=1, keepdims=True) if metric == "cosine" else X
    distances = np.linalg.norm(seen[:, None] - model.cluster_centers_, axis=2)
    np.testing.assert_allclose(model.transform(X), distances, rtol=1e-12)
    assert model.score(X, sample_weight=weights) == -model.inertia_
    assert model.inertia_ == pytest.approx(weights @ distances.min(axis=1) ** 2, rel=1e-12)
    assert_same_fit(fit(np.split(X, 2), np.split(weights, 2), metric=metric), model)


def test_a_callable_init_keeps_its_best_run() -> None:
    X = blobs()
    starts = [X[first : first + 8] for first in range(0, 40, 8)]
    turns = iter(starts)
    model = fit(X, init=lambda *_, **__: next(turns), n_init=5)
    assert model.inertia_ == min(fit(X, init=start).inertia_ for start in starts)


def test_a_callable_init_gets_floats() -> None:
    def farthest_first(X: Any, k: int, random_state: Any) -> Any:
        assert X.dtype == np.float64
        return X[np.argsort(((X - X[0]) ** 2).sum(axis=1))[-k:]]

    X = np.random.default_rng(0).integers(0, 256, (300, 4), np.uint8)
    assert_same_fit(fit(X, init=farthest_first), fit(X.astype(float), init=farthest_first))


def test_a_callable_init_cannot_change_the_rows() -> None:
    X = blobs()
    with pytest.raises(ValueError, match="read-only"):
        fit(X, init=lambda X, k, random_state: random_state.shuffle(X))
    assert X.flags.writeable


def test_a_file_counts_as_mapped_whatever_wraps_it(tmp_path: Path) -> None:
    mapped = np.memmap(tmp_path / "rows", mode="w+", shape=(4, 2))
    assert is_mapped([blobs(), np.from_dlpack(mapped[1:])])
    assert not is_mapped([blobs(), np.frombuffer(mmap.mmap(-1, 64))])


def test_large_numbers_as_parameters() -> None:
    X = blobs()
    assert_same_fit(
        KMeans(random_state=2**64 - 1, max_iter=sys.maxsize, gpu_memory=8e9).fit(X),
        KMeans(random_state=np.uint64(2**64 - 1)).fit(X),
    )
    with pytest.raises(InputError, match="random_state is 18446744073709551616"):
        KMeans(random_state=2**64).fit(X)


@pytest.mark.parametrize("rows", [600, MANY_ROWS])
def test_bad_values_are_named(rows: int) -> None:
    X = blobs(rows)
    model = fit(X)
    X[555, 4] = np.nan
    for method in (fit, model.predict, model.transform):
        with pytest.raises(InputError, match="row 555, column 4 is NaN"):
            method([X[:300].copy(), X[300:].copy()])


def test_refusals() -> None:
    X = blobs()
    with pytest.raises(TypeError, match="dense data is required"):
        fit(scipy.sparse.csr_array(X))
    with pytest.raises(ValueError, match="has 5 features"):
        fit([X, X[:, :5]])
    with pytest.raises(InputError, match="metric is 'manhattan'"):
        fit(X, metric="manhattan")
    with pytest.raises(InputError, match="weight of row 0 is -1"):
        fit(X, -1)
    with pytest.raises(InputError, match="Complex"):
        fit(X, 1j)
    with pytest.raises(InputError, match="Complex"):
        fit(X, init=X[:8] * 1j)
    with pytest.raises(InputError, match="comm is 'world'"):
        fit(X, comm="world")
    model = KMeans(601)
    with pytest.raises(InputError, match="n_samples=600"):
        model.fit(X)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_tensors() -> None:
    torch = pytest.importorskip("torch")
    X = blobs()
    tensor = torch.from_numpy(X)
    tracked = tensor.clone().requires_grad_()
    for given in (tensor, tensor.bfloat16(), tensor.T.contiguous().T, tracked, tensor.split(99)):
        assert_same_fit(fit(given, torch.ones(len(X))), fit(X))
