"""Run on three ranks by test_guest.py."""

import pickle
import time

import numpy as np
import pytest
from mpi4py import MPI
from sklearn.base import clone
from starmeans import KMeans, cp_als, gemm
from support import blobs, low_rank_tensor

world = MPI.COMM_WORLD
X = blobs(3000)
own = [slice(0, 0), slice(0, 2999), slice(2999, 3000)][world.rank]
weights = np.arange(len(X)) % 5

# Without comm, a rank works alone.
alone = KMeans(8, random_state=1).fit(X, sample_weight=weights)

model = KMeans(8, random_state=1, comm=world)
if world.rank == 0:
    assert model.fit_transform([]).shape == (0, 8)
else:
    model.fit(X[own].astype([0, "f8", "u1"][world.rank]), sample_weight=weights[own])
np.testing.assert_array_equal(model.cluster_centers_, alone.cluster_centers_)
np.testing.assert_array_equal(model.labels_, alone.labels_[own])
assert model.inertia_ == alone.inertia_
if world.rank == 1:
    np.testing.assert_array_equal(model.predict(np.tile(X, (20, 1))), np.tile(alone.labels_, 20))

# Ranks 0 and 1 start other workers, while rank 2 keeps those of the world.
pair = world.Split(0 if world.rank < 2 else MPI.UNDEFINED)
if pair:
    paired = clone(KMeans(8, random_state=1, comm=pair))
    paired.fit(np.split(X, 2)[pair.rank], sample_weight=np.split(weights, 2)[pair.rank])
    assert pickle.loads(pickle.dumps(paired)).inertia_ == alone.inertia_
    assert paired.comm is pair
    pair.Free()
assert len(set(world.allgather(KMeans(8, comm=world).fit(X[own]).inertia_))) == 1

# One rank's fault is raised on all.
for phrase, rows, clusters in [
    ("2D array", X[0] if world.rank == 2 else X, 8),
    ("NaN", X * np.nan if world.rank == 1 else X, 8),
    ("columns", X[:, world.rank :], 8),
    ("n_clusters is 9 on rank 1", X, 8 + world.rank),
]:
    with pytest.raises(ValueError, match=phrase):
        KMeans(clusters, comm=world).fit(rows)

columns = [slice(0, 5), slice(5, 5), slice(5, 40)][world.rank]
np.testing.assert_array_equal(gemm(X[own], X[:40].T[:, columns], comm=world), X @ X[columns].T)

indices, values, _ = low_rank_tensor()
share = [slice(0, 100), slice(0, 0), slice(100, None)][world.rank]
shared, whole = cp_als(indices[share], values[share], 2, comm=world), cp_als(indices, values, 2)
for ours, theirs in zip(shared.factors, whole.factors, strict=True):
    np.testing.assert_allclose(ours, theirs, atol=1e-6)

world.Barrier()
time.sleep(0.3)
before = time.process_time()
time.sleep(0.3)
assert time.process_time() - before < 0.03

# The caller may end MPI while the workers exist, and go on alone.
MPI.Finalize()
assert KMeans(8, random_state=1).fit(X, sample_weight=weights).inertia_ == alone.inertia_
print("passed")
