"""Times the same fit through the program, the shared library and Python, and small calls.

Each fit is the first of a new process whose workers have started, as the program's is. The rows
are copies of one generated block, which each interface joins in its own memory. The Python that
runs this must have the starmeans package.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from . import data, machine
from .program import SMALL_SHAPE, generate
from .workloads import CPU_WORKLOADS, GPU_WORKLOADS, Workload, parse_workload

ITERATIONS = 20
BLOCK_VALUES = 1 << 25
DISTINCT_ROWS_PER_CLUSTER = 64  # With fewer, a fit converges early.
TARGET = 1.05

PYTHON_FIT = """
import sys, time, numpy as np, starmeans
from concurrent.futures import ThreadPoolExecutor
block, start = map(np.load, sys.argv[1:3])
count, columns, iterations, cap = map(int, sys.argv[3:])
starmeans.KMeans(1).fit([[0]])
rows = np.empty((count, columns), np.float32)
with ThreadPoolExecutor() as pool:
    for part in np.split(rows, range(len(block), count, len(block))):
        pool.submit(np.copyto, part, block[: len(part)])
model = starmeans.KMeans(len(start), init=start, max_iter=iterations, tol=0, gpu_memory=cap or None)
began = time.perf_counter()
model.fit(rows)
print(time.perf_counter() - began, model.inertia_)
"""


def output_of(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def time_workload(
    workload: Workload, folder: Path, build_dir: Path, repeats: int
) -> tuple[list[list[float]], int]:
    """Each repeat's seconds of the program, the library and Python; and the fit's iterations."""
    block, rest, start, out = (folder / name for name in ("b.npy", "r.npy", "s.npy", "out"))
    distinct = max(BLOCK_VALUES // workload.columns, DISTINCT_ROWS_PER_CLUSTER * workload.k)
    rows = generate(min(workload.rows, distinct), workload.columns)
    copies, left = divmod(workload.rows, len(rows))
    np.save(block, rows)
    np.save(rest, rows[:left])
    np.save(start, data.random_rows(rows, workload.k))
    options = [*[block] * copies, rest, "--init", start, "--max-iter", ITERATIONS, "--tol", 0]
    options += ["--gpu-memory", workload.gpu_memory] if workload.gpu_memory else []
    arguments = [block, start, workload.rows, workload.columns, ITERATIONS, workload.gpu_memory]
    runs = []
    for _ in range(repeats):
        output_of(build_dir / "bin/starmeans", "fit", "-o", out, "--quiet", *options)
        report = json.loads((out / "report.json").read_text())
        run = [report["seconds"]["fit"]]
        for caller in ([build_dir / "bin/library_fit"], [sys.executable, "-c", PYTHON_FIT]):
            seconds, inertia = map(float, output_of(*caller, *arguments).split())
            if inertia != report["inertia"]:
                sys.exit(f"{caller[0]} found inertia {inertia}, the program {report['inertia']}")
            run.append(seconds)
        runs.append(run)
    return runs, report["n_iter"]


def median_seconds(call: Callable[[], object]) -> float:
    times = []
    for _ in range(101):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:])


def print_small_calls() -> None:
    import sklearn.cluster
    import starmeans

    rows = generate(*SMALL_SHAPE)
    start = data.random_rows(rows, 15)

    def time_calls(kind: type) -> tuple[float, float, int]:
        model = kind(15, init=start)
        fit = median_seconds(lambda: model.fit(rows))
        return fit, median_seconds(lambda: model.predict(rows[:100])), model.n_iter_

    ours, theirs = time_calls(starmeans.KMeans), time_calls(sklearn.cluster.KMeans)
    print("| call | starmeans ms | scikit-learn ms |\n| --- | --- | --- |")
    fit = f"fit of 5,000 x 2, k = 15 ({ours[2]} and {theirs[2]} iterations)"
    for index, name in enumerate((fit, "predict of 100 rows")):
        print(f"| {name} | {1e3 * ours[index]:.3f} | {1e3 * theirs[index]:.3f} |", flush=True)
    print()
    starmeans.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench interfaces", description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", type=parse_workload, help="by default all, and the small calls"
    )
    parser.add_argument("--build-dir", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=5, help="0 times only the small calls")
    options = parser.parse_args()

    has_gpu = " 0 CUDA" not in output_of(options.build_dir / "bin/starmeans", "info")
    print(f"CPU: {machine.processor()}; GPU: {'yes' if has_gpu else 'no'}\n")
    if not options.workloads:
        print_small_calls()
    if options.repeats == 0:
        return
    print(f"Medians of {options.repeats}, with the least and the most.\n")
    print(f"| workload | iters | program ms | library ms | Python ms | ratios, target {TARGET} |")
    print("| --- " * 6 + "|")
    for workload in options.workloads or (GPU_WORKLOADS if has_gpu else CPU_WORKLOADS):
        with tempfile.TemporaryDirectory(prefix="starmeans-bench-") as folder:
            runs, n_iter = time_workload(workload, Path(folder), options.build_dir, options.repeats)
        spreads = 1e3 * np.percentile(runs, [50, 0, 100], axis=0).T
        cells = [f"{median:.1f} ({least:.1f}, {most:.1f})" for median, least, most in spreads]
        ratios = ", ".join(f"{median / spreads[0, 0]:.2f}" for median in spreads[1:, 0])
        print("|", " | ".join([workload.name, str(n_iter), *cells, ratios]), "|", flush=True)


if __name__ == "__main__":
    main()
