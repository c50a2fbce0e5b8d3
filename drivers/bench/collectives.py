"""Times the eight collectives against MPI's own, and holds the ratios against the targets."""

import argparse
import json
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import machine
from .tuning import print_heading, print_row


@dataclass(frozen=True)
class Suite:
    ranks: int
    sizes: str
    on_gpu: bool
    least_mean: float  # Of MPI's time over ours; 0 is no target.
    least_each: float


SUITES = {
    "short": [Suite(8, "8,1K,8K,64K", on_gpu=False, least_mean=0, least_each=1 / 1.2)],
    "long": [Suite(8, "16M,64M,256M", on_gpu=False, least_mean=2, least_each=1)],
    "gpu": [Suite(ranks, "256M", on_gpu=True, least_mean=17, least_each=0) for ranks in (2, 4)],
}


def measure(program: Path, suite: Suite, flags: list[str]) -> list[dict[str, Any]]:
    command = ["mpirun", "--oversubscribe", "-np", str(suite.ranks), str(program), "collective"]
    command += ["all", "--bytes", suite.sizes, "--json", *flags, *["--gpu"] * suite.on_gpu]
    environment = os.environ | ({} if suite.on_gpu else {"STARPU_NCUDA": "0"})
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(f"bench: {' '.join(command)} failed")
    return [json.loads(line) for line in done.stdout.splitlines()]


def ratio(result: dict[str, Any]) -> float:
    return float(result["mpi_seconds"] / result["seconds"])


def report(suite: Suite, results: list[dict[str, Any]]) -> bool:
    """Prints a table with a row for each collective, and tells whether the targets are met."""
    sizes = suite.sizes.split(",")
    names = list(dict.fromkeys(result["collective"] for result in results))
    transports = ", ".join(sorted({name for result in results for name in result["transports"]}))
    print(f"\n{suite.ranks} ranks, {'GPU' if suite.on_gpu else 'host'} buffers, by {transports}\n")
    print_heading("µs", *(cell for size in sizes for cell in (size, "MPI", "ratio")))
    for index, name in enumerate(names):
        cells = []
        for result in results[index :: len(names)]:
            cells += [f"{1e6 * result[key]:,.1f}" for key in ("seconds", "mpi_seconds")]
            cells.append(f"{ratio(result):.2f}")
        print_row(name, *cells)
    means = [
        statistics.geometric_mean(map(ratio, results[first : first + len(names)]))
        for first in range(0, len(results), len(names))
    ]
    print_row("geometric mean", *(cell for mean in means for cell in ("", "", f"{mean:.2f}")))
    return min(means) >= suite.least_mean and min(map(ratio, results)) >= suite.least_each


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./dev bench collectives",
        description=__doc__,
        epilog="Other flags go to starmeans collective.",
        allow_abbrev=False,
    )
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--build-dir", type=Path, required=True, help=argparse.SUPPRESS)
    options, flags = parser.parse_known_args()

    print(f"CPU: {machine.processor()}")
    for suite in SUITES[options.suite]:
        met = report(suite, measure(options.build_dir / "bin" / "starmeans", suite, flags))
        targets = {"in geometric mean": suite.least_mean, "for each": suite.least_each}
        wanted = " and ".join(f"{least:.3g} {what}" for what, least in targets.items() if least)
        print(f"\nThe target is a ratio of at least {wanted}: {'met' if met else 'NOT met'}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
