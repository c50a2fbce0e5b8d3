"""Times the same fit through the program, the shared library and Python, and small calls.

Each fit is the first of a new process whose workers have started, as the program's is. The Python
that runs this must have the starmeans package.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from . import data, machine
from .program import SMALL_SHAPE, generate
from .workloads import CPU_WORKLOADS, GPU_WORKLOADS, Workload, parse_workload

ITERATIONS = 20
BLOCK_VALUES = 1 << 25
TARGET = 1.05

PYTHON_FIT = """
import sys, time, numpy as np, starmeans
rows, _, start, iterations, cap = sys.argv[1:]
rows, start = np.load(rows), np.load(start)
starmeans.KMeans(1).fit([[0]])
model = starmeans.KMeans(
    len(start), init=start, max_iter=int(iterations), tol=0, gpu_memory=int(cap) or None
)
began = time.perf_counter()
model.fit(rows)
print(time.perf_counter() - began, model.inertia_)
"""


def output_of(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def write_problem(workload: Workload, folder: Path) -> None:
    """One block of rows is repeated: all three interfaces get the same, and it is quick to make."""
    block = generate(min(workload.rows, BLOCK_VALUES // workload.columns), workload.columns)
    np.save(folder / "start.npy", data.random_rows(block, workload.k))
    shape = (workload.rows, workload.columns)
    rows = np.lib.format.open_memmap(folder / "rows.npy", "w+", np.float32, shape)

    def fill(first: int) -> None:
        rows[first : first + len(block)] = block[: len(rows) - first]

    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, range(0, len(rows), len(block))))


def time_workload(workload: Workload, folder: Path, build_dir: Path, repeats: int) -> list[float]:
    """The median seconds of the program, the library and Python, which take turns."""
    write_problem(workload, folder)
    rows, start, out = folder / "rows.npy", folder / "start.npy", folder / "out"
    options = ["--init", start, "--max-iter", ITERATIONS, "--tol", 0]
    options += ["--gpu-memory", workload.gpu_memory] if workload.gpu_memory else []
    arguments = [rows, workload.columns, start, ITERATIONS, workload.gpu_memory]
    runs = []
    for _ in range(repeats):
        output_of(build_dir / "bin/starmeans", "fit", rows, "-o", out, "--quiet", *options)
        report = json.loads((out / "report.json").read_text())
        run = [report["seconds"]["fit"]]
        for caller in ([build_dir / "bin/library_fit"], [sys.executable, "-c", PYTHON_FIT]):
            seconds, inertia = map(float, output_of(*caller, *arguments).split())
            if inertia != report["inertia"]:
                sys.exit(f"{caller[0]} found inertia {inertia}, the program {report['inertia']}")
            run.append(seconds)
        runs.append(run)
    return [statistics.median(column) for column in zip(*runs, strict=True)]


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
    starmeans.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench interfaces", description=__doc__)
    parser.add_argument("workloads", nargs="*", type=parse_workload, help="by default all")
    parser.add_argument("--build-dir", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=5, help="0 times only the small calls")
    options = parser.parse_args()

    has_gpu = " 0 CUDA" not in output_of(options.build_dir / "bin/starmeans", "info")
    print(f"CPU: {machine.processor()}; GPU: {'yes' if has_gpu else 'no'}\n")
    print_small_calls()
    if options.repeats == 0:
        return
    print(f"\n| workload | program ms | library ms | Python ms | ratios, target {TARGET} |")
    print("| --- " * 5 + "|")
    for workload in options.workloads or (GPU_WORKLOADS if has_gpu else CPU_WORKLOADS):
        with tempfile.TemporaryDirectory(prefix="starmeans-bench-") as folder:
            seconds = time_workload(workload, Path(folder), options.build_dir, options.repeats)
        cells = [f"{1e3 * each:.1f}" for each in seconds]
        ratios = ", ".join(f"{each / seconds[0]:.2f}" for each in seconds[1:])
        print("|", " | ".join([workload.name, *cells, ratios]), "|", flush=True)


if __name__ == "__main__":
    main()
