"""Times `starmeans fit` under each scheduler, or with a host's cores divided among ranks."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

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
class Setting:
    ranks: int = 1
    scheduler: str = "lws"
    host: str = "uncalibrated"  # Whose models it uses. A fit saves none.


@dataclass(frozen=True)
class Times:
    fit: float
    iteration: float


class Bench:
    """One workload's rows in a folder that also takes the place of the home folder."""

    def __init__(self, options: argparse.Namespace, workload: Workload, folder: Path) -> None:
        self.options, self.workload, self.folder = options, workload, folder
        self.centroids: bytes | None = None
        np.save(folder / "rows.npy", generate(workload.rows, workload.columns))

    def run(self, setting: Setting, *arguments: object) -> None:
        launcher = ["mpirun", "--oversubscribe", "-np", setting.ranks] if setting.ranks > 1 else []
        program = self.options.build_dir.resolve() / "bin" / "starmeans"
        environment = os.environ | {
            "XDG_CACHE_HOME": str(self.folder),
            "STARPU_PERF_MODEL_DIR": str(self.folder / "models"),
            "STARPU_HOSTNAME": setting.host,
            "STARPU_SCHED": setting.scheduler,
        }
        if self.options.cpu:
            environment["STARPU_NCUDA"] = "0"
        command = [str(word) for word in (*launcher, program, *arguments)]
        done = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False
        )
        if done.returncode:
            sys.exit(f"bench: {' '.join(command)} failed: {done.stderr}")

    def fit(self, setting: Setting) -> Times:
        cap = ("--gpu-memory", self.workload.gpu_memory) if self.workload.gpu_memory else ()
        self.run(setting, "fit", "rows.npy", "-k", self.workload.k, "-o", "out", *FIT_FLAGS, *cap)
        centroids = (self.folder / "out" / "centroids.npy").read_bytes()
        if self.centroids not in (None, centroids):
            sys.exit(f"bench: {setting} gave other centroids")
        self.centroids = centroids
        report = json.loads((self.folder / "out" / "report.json").read_text())
        return Times(report["seconds"]["fit"], median(report["iteration_seconds"]))

    def medians(self, settings: list[Setting]) -> list[Times]:
        """The settings take turns, so that a drift of the machine's speed favours none."""
        rounds = [list(map(self.fit, settings)) for _ in range(self.options.repeats)]
        return [
            Times(median(run.fit for run in runs), median(run.iteration for run in runs))
            for runs in zip(*rounds, strict=True)
        ]


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))


def compare_schedulers(bench: Bench) -> None:
    names, shape = bench.options.schedulers, bench.workload
    flags = ("--rows", shape.rows, "--dim", shape.columns, "-k", shape.k)
    bench.run(Setting(host="calibrated"), "calibrate", *flags)
    hosts = ("calibrated", "uncalibrated")
    runs = bench.medians([Setting(1, name, host) for name in names for host in hosts])
    print_heading("scheduler", "fit, ms", "iteration, ms", "uncalibrated fit, ms", "ratio")
    for name, known, first in zip(names, runs[::2], runs[1::2], strict=True):
        times = (f"{1e3 * seconds:.4g}" for seconds in (known.fit, known.iteration, first.fit))
        print_row(name, *times, f"{first.fit / known.fit:.2f}")
    print(f"The target for the ratio is at most {FIRST_RUN_TARGET}.")


def compare_ranks(bench: Bench) -> None:
    runs = bench.medians([Setting(ranks) for ranks in bench.options.ranks])
    print_heading("ranks", "fit, ms", "iteration, ms", "speed of the first row")
    for ranks, times in zip(bench.options.ranks, runs, strict=True):
        speed = f"{runs[0].fit / times.fit:.0%}"
        print_row(ranks, f"{1e3 * times.fit:.4g}", f"{1e3 * times.iteration:.4g}", speed)
    print(f"The target for 8 ranks on 16 cores is {RANKS_TARGET:.0%}.")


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
            compare(Bench(options, workload, Path(folder)))
    return 0


if __name__ == "__main__":
    sys.exit(main())
