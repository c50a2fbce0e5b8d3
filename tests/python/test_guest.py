"""The package beside the rest of a program: threads, signals, forks, pools, MPI and CUDA."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pytest
import starmeans
from starmeans import KMeans
from support import MANY_ROWS, assert_same_fit, blobs, run_python


def fit(seed: int) -> KMeans:
    """Even seeds wake the workers."""
    return KMeans(8, random_state=seed, max_iter=4).fit(blobs(600 if seed % 2 else MANY_ROWS))


def fit_for_minutes() -> None:
    X = np.random.default_rng(0).random((100_000, 16), np.float32)
    KMeans(500, init="random", n_init=100_000).fit(X)


def test_importing_starts_nothing() -> None:
    script = """
import os, sys, starmeans
assert "numpy" not in sys.modules
import sklearn.cluster
threads = os.listdir("/proc/self/task")
starmeans.KMeans(), starmeans.gemm, starmeans.cp_als
assert os.listdir("/proc/self/task") == threads
assert "starpu" not in open("/proc/self/maps").read()
"""
    run_python("-c", script)


def test_no_core_spins_between_calls() -> None:
    fit(0)
    time.sleep(0.3)
    before = time.process_time()
    time.sleep(0.3)
    assert time.process_time() - before < 0.03


def test_shutdown_ends_the_workers() -> None:
    expected = fit(0)
    threads = len(list(Path("/proc/self/task").iterdir()))
    starmeans.shutdown()
    assert len(list(Path("/proc/self/task").iterdir())) < threads
    assert_same_fit(fit(0), expected)


def predict_for_minutes() -> None:
    """One pass, with no step between which Python could notice a signal."""
    model = KMeans(1, batch_rows=2000).fit(np.ones((1, 64)))
    model.cluster_centers_ = np.random.default_rng(0).random((100_000, 64))
    model.predict([np.random.default_rng(1).random((20_000, 64), np.float32)] * 100)


@pytest.mark.parametrize("work", [fit_for_minutes, predict_for_minutes])
def test_ctrl_c_stops_a_call_and_the_next_works(work: Callable[[], None]) -> None:
    expected = fit(0)
    # A shell's background job starts with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer's thread needs the GIL.
    threading.Timer(0.7, os.kill, (os.getpid(), signal.SIGINT)).start()
    before = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        work()
    assert time.process_time() - before < 5 * len(os.sched_getaffinity(0))
    assert_same_fit(fit(0), expected)


def test_a_signal_handlers_exception_ends_a_fit() -> None:
    def give_up(*_: object) -> None:
        with pytest.raises(starmeans.Error, match="within a starmeans call"):
            fit(1)
        raise TimeoutError

    fit(0)
    previous = signal.signal(signal.SIGUSR1, give_up)
    threading.Timer(0.7, os.kill, (os.getpid(), signal.SIGUSR1)).start()
    with pytest.raises(TimeoutError):
        fit_for_minutes()
    signal.signal(signal.SIGUSR1, previous)


def test_exit_does_not_wait_for_a_daemon_threads_fit() -> None:
    script = """
import threading, time, test_guest
test_guest.fit(0)
threading.Thread(target=test_guest.fit_for_minutes, daemon=True).start()
time.sleep(0.5)
"""
    run_python("-c", script)


def in_threads(seeds: range) -> list[Any]:
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(fit, seeds))


def in_forks(seeds: range) -> list[Any]:
    with multiprocessing.get_context("fork").Pool(2) as pool:
        return pool.map_async(fit, seeds).get(120)


def in_joblib(seeds: range) -> list[Any]:
    return list(joblib.Parallel(2, timeout=120)(joblib.delayed(fit)(seed) for seed in seeds))


@pytest.mark.parametrize("pool", [in_threads, in_forks, in_joblib])
def test_pools(pool: Callable[[range], list[Any]]) -> None:
    expected = [fit(seed) for seed in range(6)]
    for actual, wanted in zip(pool(range(6)), expected, strict=True):
        assert_same_fit(actual, wanted)
    assert_same_fit(fit(0), expected[0])


def test_communicators() -> None:
    assert run_python("-m", "mpi4py", "on_ranks.py", ranks=3).count("passed") == 3


def test_beside_pytorch_on_an_uncalibrated_gpu(tmp_path: Path) -> None:
    pytest.importorskip("torch")
    info = subprocess.check_output([sys.executable, "-m", "starmeans", "info"], text=True)
    if " 0 CUDA" in info:
        pytest.skip("there is no GPU")
    run_python("beside_torch.py", STARPU_PERF_MODEL_DIR=str(tmp_path))
