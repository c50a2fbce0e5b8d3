"""Run by test_guest.py on a GPU for which StarPU has no calibration."""

import multiprocessing
import os
import tempfile
from unittest.mock import patch

import numpy as np
import starmeans
import torch
from support import assert_same_fit, blobs

MEBIBYTE = 1 << 20
FORK_SECONDS = 60


def free_memory() -> int:
    return int(torch.cuda.mem_get_info()[0])


def inertia() -> float:
    return starmeans.KMeans(8, random_state=0, max_iter=3).fit(X).inertia_


def inertia_in_a_fork() -> float:
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(inertia).get(FORK_SECONDS)


older = torch.arange(1 << 20, device="cuda")
X = blobs(50_000, 256)
# A fork cannot use CUDA, whoever started it. Its calibration is its own.
with tempfile.TemporaryDirectory() as own, patch.dict(os.environ, STARPU_PERF_MODEL_DIR=own):
    forked = inertia_in_a_fork()
assert inertia() == forked == inertia_in_a_fork()
assert older.sum().item() == (1 << 20) * ((1 << 20) - 1) // 2

# Shards that stay on the GPU, and shards that pass through it.
shards = [X.copy() for _ in range(40)]
expected = starmeans.KMeans(64, init=X[:64], max_iter=3).fit(np.concatenate(shards))
before = free_memory()
for cap in (None, 900 * MEBIBYTE):
    model = starmeans.KMeans(64, init=X[:64], max_iter=3, gpu_memory=cap).fit(shards)
    assert_same_fit(model, expected)
    np.testing.assert_array_equal(model.predict(shards), expected.labels_)
    print(f"held after a fit with gpu_memory={cap}: {(before - free_memory()) / MEBIBYTE} MiB")
    assert before - free_memory() <= 128 * MEBIBYTE

# The first product loads cuBLAS' kernels, which stay.
square = torch.ones(8192, 8192)
starmeans.gemm(square[:4096, :4096], square[:4096, :4096])
before = free_memory()
assert (starmeans.gemm(square, square) == 8192).all()
print(f"held after a product: {(before - free_memory()) / MEBIBYTE} MiB")
assert before - free_memory() <= 128 * MEBIBYTE

indices = np.argwhere(np.ones((200, 200, 100)))
before = free_memory()
assert starmeans.cp_als(indices, (indices + 1).prod(axis=1), rank=1).fit > 0.9999
print(f"held after a decomposition: {(before - free_memory()) / MEBIBYTE} MiB")
assert before - free_memory() <= 128 * MEBIBYTE

starmeans.shutdown()
np.testing.assert_array_equal(model.predict(torch.from_numpy(X).cuda()), model.labels_[: len(X)])
assert (older + 1)[-1].item() == 1 << 20
print("passed")
