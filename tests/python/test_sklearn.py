"""The estimator within scikit-learn, and under scikit-learn's own tests."""

import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
    check_set_output_transform_pandas,
)
from starmeans import KMeans
from support import assert_same_fit, blobs, run_python


def failed_checks(estimator: Any) -> dict[str, Exception]:
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 40
    return {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_fails_no_check_that_scikit_learn_passes() -> None:
    theirs = failed_checks(sklearn.cluster.KMeans(2))
    assert {name: why for name, why in failed_checks(KMeans(2)).items() if name not in theirs} == {}
    check_dataframe_column_names_consistency("KMeans", KMeans(2))
    check_set_output_transform_pandas("KMeans", KMeans(2))


def test_scikit_learns_tests_fail_only_as_documented() -> None:
    tests = ["--pyargs", "sklearn.cluster.tests.test_k_means"]
    output = run_python("-m", "pytest", "-p", "sklearn_plugin", "-p", "no:cacheprovider", *tests)
    print(output)
    passed = re.search(r"(\d+) passed", output)
    assert passed and int(passed[1]) > 60


def test_the_docs_name_every_difference() -> None:
    from sklearn_plugin import DIFFERENCES

    manual = (Path(__file__).parents[2] / "docs/python.md").read_text()
    assert [name for name in DIFFERENCES if name not in manual] == []


def test_agrees_with_scikit_learn_from_the_same_start() -> None:
    X = blobs().astype(np.float64) + np.random.default_rng(1).random((600, 12))
    ours, theirs = (kind(8, init=X[:8], tol=0).fit(X) for kind in (KMeans, sklearn.cluster.KMeans))
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
    assert ours.n_iter_ == theirs.n_iter_
    assert theirs.get_params().keys() <= ours.get_params().keys()


def test_pipeline_search_and_pickle() -> None:
    frame = pd.DataFrame(blobs()).add_prefix("x")
    pipeline = make_pipeline(StandardScaler(), KMeans(random_state=0))
    search = GridSearchCV(pipeline.set_output(transform="pandas"), {"kmeans__n_clusters": [2, 8]})
    loaded = pickle.loads(pickle.dumps(search.fit(frame)))
    assert loaded.best_params_ == {"kmeans__n_clusters": 8}
    model = loaded.best_estimator_[-1]
    assert_same_fit(model, search.best_estimator_[-1])
    assert list(model.feature_names_in_) == list(frame)
    assert list(loaded.transform(frame)) == [f"kmeans{index}" for index in range(8)]
    np.testing.assert_array_equal(loaded.predict(frame), model.labels_)
