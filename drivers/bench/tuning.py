"""Times `starmeans fit` under each scheduler, or with a host's cores divided among ranks."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from . import machine
from .options import explained, list_of, positive
from .program import generate
from .workloads import Workload, parse_workload

SCHEDULERS = "lws,eager,dmda,dmdar,dmdas"
FIT_FLAGS = ("--init", "random", "--tol", "0", "--max-iter", "20", "--quiet")
FIRST_RUN_TARGET = 1.25
RANKS_TARGET = 0.85


@dataclass(frozen=True)
class Times:
    fit: float
    iteration: float
    centroids: bytes


class Bench:
    """One workload's rows in a folder that also takes the place of the home folder."""

    def __init__(self, options: argparse.Namespace, workload: Workload, folder: Path) -> None:
        self.options, self.workload, self.folder = options, workload, folder
        np.save(folder / "rows.npy", generate(workload.rows, workload.columns))

    def run(self, *arguments: object, ranks: int = 1, scheduler: str = "lws") -> None:
        launcher = ["mpirun", "--oversubscribe", "-np", str(ranks)] if ranks > 1 else []
        program = self.options.build_dir.resolve() / "bin" / "starmeans"
        environment = os.environ | {"XDG_CACHE_HOME": str(self.folder), "STARPU_SCHED": scheduler}
        environment.pop("STARPU_PERF_MODEL_DIR", None)
        if self.options.cpu:
            environment["STARPU_NCUDA"] = "0"
        command = [*launcher, str(program), *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False
        )
        if done.returncode:
            sys.exit(f"bench: {' '.join(command)} failed: {done.stderr}")

    def fit(self, ranks: int = 1, scheduler: str = "lws") -> Times:
        fits, iterations = [], []
        for _ in range(self.options.repeats):
            arguments = ("fit", "rows.npy", "-k", self.workload.k, "-o", "out", *FIT_FLAGS)
            self.run(*arguments, ranks=ranks, scheduler=scheduler)
            report = json.loads((self.folder / "out" / "report.json").read_text())
            fits.append(report["seconds"]["fit"])
            iterations.append(statistics.median(report["iteration_seconds"]))
        centroids = (self.folder / "out" / "centroids.npy").read_bytes()
        return Times(statistics.median(fits), statistics.median(iterations), centroids)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))


def compare_schedulers(bench: Bench) -> list[Times]:
    """A fit saves no model, so every run before the calibration is a first run."""
    names = bench.options.schedulers
    first = [bench.fit(scheduler=name) for name in names]
    shape = bench.workload
    bench.run("calibrate", "--rows", shape.rows, "--dim", shape.columns, "-k", shape.k)
    print_heading("scheduler", "fit, ms", "iteration, ms", "uncalibrated fit, ms", "ratio")
    calibrated = []
    for name, before in zip(names, first, strict=True):
        calibrated.append(after := bench.fit(scheduler=name))
        times = (f"{1e3 * seconds:.4g}" for seconds in (after.fit, after.iteration, before.fit))
        print_row(name, *times, f"{before.fit / after.fit:.2f}")
    print(f"The target for the ratio is at most {FIRST_RUN_TARGET}.")
    return first + calibrated


def compare_ranks(bench: Bench) -> list[Times]:
    print_heading("ranks", "fit, ms", "iteration, ms", "speed of the first row")
    runs = []
    for ranks in bench.options.ranks:
        runs.append(times := bench.fit(ranks=ranks))
        speed = f"{runs[0].fit / times.fit:.0%}"
        print_row(ranks, f"{1e3 * times.fit:.4g}", f"{1e3 * times.iteration:.4g}", speed)
    print(f"The target for 8 ranks on 16 cores is {RANKS_TARGET:.0%}.")
    return runs


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench tuning", description=__doc__)
    parser.add_argument("mode", choices=("schedulers", "ranks"))
    parser.add_argument(
        "workloads",
        nargs="*",
        type=explained(parse_workload),
        default=[parse_workload("4Mx64x256")],
        metavar="WORKLOAD",
        help="a name, or rows, columns and k (default: 4Mx64x256)",
    )
    parser.add_argument("--cpu", action="store_true", help="leave the GPUs out")
    for flag, parse, default in (("--schedulers", str, SCHEDULERS), ("--ranks", int, "1,2,4,8")):
        text = f"(default: {default})"
        parser.add_argument(flag, type=list_of(parse), default=default, metavar="LIST", help=text)
    parser.add_argument("--repeats", type=positive(int), default=3, help="the median counts")
    parser.add_argument("--build-dir", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()

    print(f"CPU: {machine.processor()}")
    for workload in options.workloads:
        print(f"\n{workload.rows} x {workload.columns}, k = {workload.k}\n")
        with tempfile.TemporaryDirectory(prefix="starmeans-bench-") as folder:
            compare = compare_ranks if options.mode == "ranks" else compare_schedulers
            runs = compare(Bench(options, workload, Path(folder)))
        if len({times.centroids for times in runs}) > 1:
            sys.exit("bench: the runs gave different centroids")
    return 0


if __name__ == "__main__":
    sys.exit(main())
