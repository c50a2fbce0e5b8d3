"""A pytest plug-in that runs scikit-learn's test_k_means.py against starmeans.KMeans.

python -m pytest -p sklearn_plugin --pyargs sklearn.cluster.tests.test_k_means
"""

import inspect

import pytest
import scipy.sparse
import sklearn.cluster
import starmeans

# These must fail; docs/python.md says why.
DIFFERENCES = (
    "test_float_precision",
    "test_kmeans_relocated_clusters",
    "test_kmeans_verbose",
    "test_score_max_iter",
    "test_warning_elkan_1_cluster",
)

# Tests with these look into scikit-learn's own implementation.
INTERNALS = ("._init_centroids(", "._tol", "monkeypatch")

sklearn.cluster.KMeans = starmeans.KMeans


def is_sparse(value: object) -> bool:
    kind = value if isinstance(value, type) else type(value)
    return issubclass(kind, scipy.sparse.sparray | scipy.sparse.spmatrix)


def runs_our_code(test: pytest.Function, arguments: list[object]) -> bool:
    source = inspect.getsource(test.function).split("def ", 1)[1].replace("MiniBatchKMeans", "")
    if any(word in source for word in INTERNALS) or sklearn.cluster.MiniBatchKMeans in arguments:
        return False
    return starmeans.KMeans in arguments or "KMeans(" in source


def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    for test in list(items):
        values = list(test.callspec.params.values()) if hasattr(test, "callspec") else []
        if not runs_our_code(test, [value for value in values if isinstance(value, type)]):
            items.remove(test)
        elif any(map(is_sparse, values)):
            test.add_marker(pytest.mark.xfail(reason="sparse", strict=True))
        elif test.originalname in DIFFERENCES:
            test.add_marker(pytest.mark.xfail(reason="documented", strict=True))
