"""scikit-learn's KMeans, computed by the library."""

import copy
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import sklearn.cluster
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ._arrays import RandomState, as_doubles, is_tensor, seed_of, whole_number
from ._errors import InputError
from ._ranks import Ranks
from ._rows import (
    Shard,
    common_dtype,
    count_rows,
    dtypes_of,
    is_mapped,
    no_rows,
    parts_of,
    prepared,
    read_doubles,
    read_shard,
    read_weights,
)
from ._session import session

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

    from . import _core

# A pass with no more work than this takes a core a fraction of a millisecond.
SMALL_WORK = 16_000_000
MOST_STEPS = 2**32 - 1


class KMeans(sklearn.cluster.KMeans):  # type: ignore[misc]
    """Exact k-means on all of a machine's GPUs and cores, or on several MPI ranks.

    Every label is the nearest centre in float64, and every centre the correctly rounded mean of its
    rows. The result has the same bits on any hardware, and is that of the `starmeans` program.

    `X` is a dense matrix, or a list of matrices whose rows count as joined in order. Arrays, memory
    maps and CPU tensors in C order are read in place if their type is float64, float32, float16,
    bfloat16, uint8 or int8.

    Parameters
    ----------
    n_clusters, init, n_init, max_iter, tol
        As in scikit-learn, but a callable `init` gets the rows read-only, and not centred.
    verbose : int, default=0
        If not 0, prints how many rows each iteration moved.
    random_state : int, RandomState or None, default=None
        A whole number is the program's `--seed`. Otherwise a seed is drawn from the generator.
    copy_x, algorithm
        Accepted and unused: `X` is never changed, and there is one algorithm.
    metric : {"euclidean", "cosine"}, default="euclidean"
        Cosine clusters the rows scaled to unit length, and gives centres of unit length.
    inertia_tol : float, default=0
        Also stops once an iteration lowers the inertia by no more than this share. 0 is off.
    gpu_memory : int or None, default=None
        The most bytes to use on each GPU. None is what is free.
    batch_rows : int or None, default=None
        The rows of one task. None chooses. It does not change the result.
    comm : mpi4py.MPI.Intracomm or None, default=None
        Makes `fit` collective: each rank passes its own rows, or `[]`, and all get the same
        centres. The other methods stay local. It is not pickled.

    Attributes
    ----------
    cluster_centers_ : ndarray of float64, shape (n_clusters, n_features)
    labels_ : ndarray of int32, one for each of this rank's rows
    inertia_ : float
        The weighted sum of squared distances, over all ranks.
    n_iter_ : int
    stop_reason_ : {"labels_unchanged", "tol", "inertia_tol", "max_iter"}
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    __module__ = "starmeans"

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **sklearn.cluster.KMeans._parameter_constraints,
        "inertia_tol": [Real],
        "random_state": ["random_state", Integral],  # The program's seeds have 64 bits.
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Literal["k-means++", "random"] | Callable[..., ArrayLike] | ArrayLike = "k-means++",
        n_init: int | Literal["auto"] = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: RandomState = None,
        copy_x: bool = True,
        algorithm: Literal["lloyd", "elkan"] = "lloyd",
        metric: Literal["euclidean", "cosine"] = "euclidean",
        inertia_tol: float = 0.0,
        gpu_memory: int | None = None,
        batch_rows: int | None = None,
        comm: "Intracomm | None" = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.metric = metric
        self.inertia_tol = inertia_tol
        self.gpu_memory = gpu_memory
        self.batch_rows = batch_rows
        self.comm = comm

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Finds the centres and labels the rows. `y` is unused."""
        from . import _core

        ranks = Ranks(self.comm)
        with ranks.together():
            self._validate_params()
            self._n_init = self._count_runs()
            shards = self._read(X, reset=True)
            weights = read_weights(sample_weight, count_rows(shards))
        shards, weights = self._agree(ranks, shards, weights)
        with ranks.together():
            rows = self._rows(shards, weights)
        starts, seed = ranks.from_first(lambda: self._choose_starts(shards))

        runs = []
        for start in starts:
            with self._call(shards, self.n_clusters, self.comm) as call:
                runs.append(
                    _core.fit(
                        call,
                        rows,
                        n_clusters=int(self.n_clusters),
                        random_init=isinstance(self.init, str) and self.init == "random",
                        start=start,
                        n_init=self._n_init,
                        seed=seed,
                        max_iter=min(int(self.max_iter), MOST_STEPS),
                        tol=float(self.tol),
                        inertia_tol=float(self.inertia_tol),
                        report=_print_iteration if self.verbose and ranks.is_first else None,
                    )
                )
            runs = [min(runs, key=lambda run: run["inertia"])]
        self._keep(runs[0])
        return self

    def fit_predict(self, X: Any, y: object = None, sample_weight: Any = None) -> NDArray[np.int32]:
        """Fits, and returns `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: object = None, sample_weight: Any = None) -> NDArray[Any]:
        """Fits, and returns `transform(X)`."""
        return self.fit(X, sample_weight=sample_weight)._distances(X)

    def predict(self, X: Any) -> NDArray[np.int32]:
        """The index of each row's nearest centre; the lowest among equals."""
        return self._label(X, None)[0]

    def score(self, X: Any, y: object = None, sample_weight: Any = None) -> float:
        """Minus the inertia of these rows."""
        return -self._label(X, sample_weight)[1]

    def transform(self, X: Any) -> NDArray[Any]:
        """Each row's distance from each centre: float32 for float32 rows, else float64.

        For cosine it is the distance between unit vectors, the root of 2 (1 - cos).
        """
        return self._distances(X)

    def _distances(self, X: Any) -> NDArray[Any]:
        from . import _core

        shards, centres = self._read_for_model(X)
        dtype = np.float32 if shards[0].dtype == "float32" else np.float64
        distances = np.empty((count_rows(shards), len(centres)), dtype)
        with self._call(shards, 4 * len(centres)) as call:
            _core.transform(call, self._rows(shards, None), centres, distances)
        return distances

    def _label(self, X: Any, sample_weight: Any) -> tuple[NDArray[np.int32], float]:
        from . import _core

        shards, centres = self._read_for_model(X)
        rows = self._rows(shards, read_weights(sample_weight, count_rows(shards)))
        with self._call(shards, len(centres)) as call:
            return _core.predict(call, rows, centres)

    def _read(self, X: Any, reset: bool) -> list[Shard]:
        """Also records or checks the number and the names of the columns."""
        may_be_empty = self.comm is not None
        parts = [] if may_be_empty and isinstance(X, list | tuple) and not X else parts_of(X)
        shards = [read_shard(part, 0 if may_be_empty or len(parts) > 1 else 1) for part in parts]
        for index, (part, shard) in enumerate(zip(parts, shards, strict=True)):
            records = reset and index == 0
            is_nameless = isinstance(part, np.ndarray) or is_tensor(part)
            # scikit-learn's check takes longer than a small predict.
            if (
                records
                or not is_nameless
                or hasattr(self, "feature_names_in_")
                or shard.values.shape[1] != getattr(self, "n_features_in_", None)
            ):
                named = shard.values if is_nameless else part
                validate_data(self, named, reset=records, skip_check_array=True)
        return shards

    def _read_for_model(self, X: Any) -> tuple[list[Shard], NDArray[np.float64]]:
        if not hasattr(self, "cluster_centers_"):
            check_is_fitted(self, "cluster_centers_")
        centres = as_doubles(self.cluster_centers_, "cluster_centers_", 2)
        shards = self._read(X, reset=False) or [no_rows(centres.shape[1])]
        _check_columns("centers", centres, shards)
        return prepared(shards, common_dtype(dtypes_of(shards))), centres

    def _agree(
        self, ranks: Ranks, shards: list[Shard], weights: NDArray[np.float64] | None
    ) -> tuple[list[Shard], NDArray[np.float64] | None]:
        """Collective. Gives all ranks' rows one type, and a rank with no rows their shape."""
        ranks.expect_same(
            n_clusters=self.n_clusters,
            init=self.init if isinstance(self.init, str) else "given",
            n_init=self._n_init,
            max_iter=self.max_iter,
            tol=self.tol,
            inertia_tol=self.inertia_tol,
            metric=self.metric,
        )
        own_columns = shards[0].values.shape[1] if shards else 0
        has_weight = None if weights is None else bool(weights.any())
        own = (count_rows(shards), own_columns, dtypes_of(shards), has_weight)
        counts, columns, dtypes, have_weight = zip(*ranks.gather(own), strict=True)
        if sum(counts) < self.n_clusters:
            raise InputError(f"n_samples={sum(counts)} should be >= n_clusters={self.n_clusters}.")
        if not shards:
            self.n_features_in_ = max(columns)
            shards = [no_rows(max(columns))]
        is_weighted = set(have_weight) != {None}
        if is_weighted and not any(have_weight):
            raise InputError("every sample weight is zero")
        if is_weighted and count_rows(shards) == 0:
            weights = np.empty(0)
        with ranks.together():
            return prepared(shards, common_dtype(set().union(*dtypes))), weights

    def _count_runs(self) -> int:
        is_array = not isinstance(self.init, str) and not callable(self.init)
        if self.n_init == "auto":
            return 1 if is_array or self.init == "k-means++" else 10
        if is_array and self.n_init != 1:
            warnings.warn(
                "Explicit initial center position passed: performing only one init in "
                f"{type(self).__name__} instead of n_init={self.n_init}.",
                RuntimeWarning,
                stacklevel=3,
            )
        return 1 if is_array else whole_number(self.n_init, "n_init", 1, MOST_STEPS)

    def _choose_starts(self, shards: list[Shard]) -> tuple[list[NDArray[np.float64] | None], int]:
        """The centres that each call of the library starts from, and the seed if it finds them."""
        if isinstance(self.init, str):
            return [None], seed_of(self.random_state)
        given: list[Any] = [self.init]
        if callable(self.init):
            numbers = [shard.numbers() for shard in shards]
            X = numbers[0] if len(numbers) == 1 else np.concatenate(numbers)
            if X.dtype not in (np.float32, np.float64):
                X = X.astype(np.float64)  # The caller's arithmetic would wrap or overflow.
            X = X.view()
            X.flags.writeable = False
            random = check_random_state(self.random_state)
            given = [
                self.init(X, self.n_clusters, random_state=random) for _ in range(self._n_init)
            ]
        starts = [as_doubles(read_doubles(each), "init", 2) for each in given]
        for start in starts:
            if len(start) != self.n_clusters:
                raise InputError(
                    f"The shape of the initial centers {start.shape} does not match the number of "
                    f"clusters {self.n_clusters}."
                )
            _check_columns("initial centers", start, shards)
        return [*starts], 0

    def _rows(self, shards: list[Shard], weights: NDArray[np.float64] | None) -> "_core.Rows":
        from . import _core

        if self.metric not in ("euclidean", "cosine"):
            raise InputError(f'metric is {self.metric!r}; it must be "euclidean" or "cosine"')
        arrays = [shard.values for shard in shards]
        return _core.Rows(
            arrays,
            getattr(_core.Dtype, shards[0].dtype),
            lambda: is_mapped(arrays),
            self.metric == "cosine",
            weights,
            0 if self.batch_rows is None else whole_number(self.batch_rows, "batch_rows", 1),
            0 if self.gpu_memory is None else whole_number(self.gpu_memory, "gpu_memory", 1),
        )

    @staticmethod
    def _call(
        shards: list[Shard], clusters: int, comm: "Intracomm | None" = None
    ) -> AbstractContextManager["_core.Call"]:
        work = count_rows(shards) * (int(clusters) + 32) * (shards[0].values.shape[1] + 4)
        return session.call(comm, small=comm is None and work <= SMALL_WORK)

    def _keep(self, run: "_core.Fitted") -> None:
        self.cluster_centers_ = run["centroids"]
        self.labels_ = run["labels"]
        self.inertia_ = run["inertia"]
        self.n_iter_ = run["n_iter"]
        self.stop_reason_ = run["stop_reason"]
        self._n_features_out = len(self.cluster_centers_)
        if empty := run["empty_clusters"]:
            cause = "max_iter" if self.stop_reason_ == "max_iter" else "duplicate points in X"
            warnings.warn(
                f"Number of distinct clusters ({self.n_clusters - empty}) found smaller than "
                f"n_clusters ({self.n_clusters}). Possibly due to {cause}.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_clone__(self) -> Self:
        """A communicator cannot be copied, so clones share it."""
        clone: Self = super(KMeans, copy.copy(self)).__sklearn_clone__()
        clone.comm = self.comm
        return clone

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "comm": None}


def _check_columns(name: str, centres: NDArray[np.float64], shards: list[Shard]) -> None:
    columns = shards[0].values.shape[1]
    if centres.shape[1] != columns:
        raise InputError(
            f"The shape of the {name} {centres.shape} does not match the number of features of the "
            f"data {columns}."
        )


def _print_iteration(iteration: int, rows_moved: int) -> None:
    print(f"Iteration {iteration}, {rows_moved} rows moved.", flush=True)
