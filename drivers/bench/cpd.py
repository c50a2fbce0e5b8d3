"""Times `starmeans cpd` beside SPLATT, or its exchanges beside one another."""

import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import machine

ROOT = Path(__file__).resolve().parents[2]
GENERATED = {
    "10m-3": (10_000_000, [200_000, 50_000, 10_000]),
    "10m-4": (10_000_000, [200_000, 50_000, 10_000, 500]),
    "100m-3": (100_000_000, [1_000_000, 250_000, 50_000]),
    "100m-4": (100_000_000, [1_000_000, 250_000, 50_000, 1_000]),
}
ON_CORES = {"STARPU_NCUDA": "0"}

Report = dict[str, Any]


@dataclass
class Timing:
    seconds: float  # The median iteration, the first left out.
    peak_bytes: int


def run(command: list[object], environment: dict[str, str]) -> tuple[str, int]:
    """The output and the peak resident bytes, which start from this process's: keep it small."""
    words = [str(word) for word in command]
    with subprocess.Popen(
        words, env=os.environ | environment, stdout=subprocess.PIPE, text=True
    ) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"bench: failed: {' '.join(words)}")
    return output, usage.ru_maxrss * 1024


def run_ours(
    options: Namespace, launcher: list[object], arguments: list[object], environment: dict[str, str]
) -> tuple[Report, Timing]:
    program = options.build_dir / "bin" / "starmeans"
    output = options.folder / "result"
    command = [*launcher, program, "cpd", *arguments, "-i", options.iterations, "--tol", 0, "-q"]
    _, peak = run([*command, "-o", output, *options.options.split()], environment)
    report = json.loads((output / "report.json").read_text())
    return report, Timing(statistics.median(report["iteration_seconds"][1:]), peak)


def run_splatt(options: Namespace, tensor: Path, rank: int) -> Timing:
    cores = len(os.sched_getaffinity(0))
    environment = {"OPENBLAS_NUM_THREADS": str(options.splatt_blas_threads or cores)}
    if "avx512vl" in machine.processor_flags():
        environment["OPENBLAS_CORETYPE"] = "SkylakeX"  # OpenBLAS may not know a new processor.
    command = [options.splatt, "cpd", tensor, "-r", rank, "-i", options.iterations, "--tol", 0]
    output, peak = run(
        [*command, "-t", cores, "--nowrite", *options.splatt_options.split()], environment
    )
    seconds = [float(time) for time in re.findall(r"its = +\d+ \(([\d.]+)s\)", output)]
    return Timing(statistics.median(seconds[1:]), peak)


def tensor_file(name: str, folder: Path) -> Path:
    if name not in GENERATED:
        return Path(name)
    count, sizes = GENERATED[name]
    path = folder / "tensor.bin"
    run([sys.executable, "-m", f"{__package__}.cpd_tensors", path, count, *sizes], {})
    return path


def print_row(*cells: object) -> None:
    print("|", " | ".join(str(cell) for cell in cells), "|", flush=True)


def print_heading(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))


def compare_with_splatt(options: Namespace) -> None:
    print_heading(
        "tensor",
        "rank",
        "device",
        "ms",
        "SPLATT, ms",
        "ratio",
        "MB",
        "SPLATT, MB",
        "set-up, s",
        "fit",
    )
    for name in options.tensors:
        tensor = tensor_file(name, options.folder)
        for rank in options.ranks:
            peer = run_splatt(options, tensor, rank) if options.splatt else None
            for device in options.devices:
                environment = ON_CORES if device == "cpu" else {}
                report, ours = run_ours(options, [], [tensor, "-r", rank], environment)
                set_up = sum(report["seconds"][part] for part in ("read", "partition", "build"))
                print_row(
                    Path(name).name,
                    rank,
                    report["device"],
                    f"{1e3 * ours.seconds:.1f}",
                    f"{1e3 * peer.seconds:.0f}" if peer else "",
                    f"{peer.seconds / ours.seconds:.1f}" if peer else "",
                    f"{ours.peak_bytes / 1e6:.0f}",
                    f"{peer.peak_bytes / 1e6:.0f}" if peer else "",
                    f"{set_up:.2f}",
                    f"{report['fit']:.9e}",
                )


def compare_exchanges(options: Namespace) -> None:
    launcher: list[object] = ["mpirun", "--oversubscribe", "-np", options.exchanges]
    if options.delay_ms is not None:
        launcher = [ROOT / "tests" / "network" / "hosts.py", "--hosts", options.exchanges]
        launcher += ["--ranks-per-host", 1, "--delay-ms", options.delay_ms, "--"]
    print_heading(
        "tensor", "rank", "partition", "exchange", "ms", "messages", "kB", "kB, all ranks"
    )
    for name in options.tensors:
        tensor = tensor_file(name, options.folder)
        for rank in options.ranks:

            def measure(partition: str, arguments: list[object]) -> Report:
                report, ours = run_ours(options, launcher, arguments, ON_CORES)
                print_row(
                    Path(report["tensor"]).name,
                    report["rank"],
                    partition,
                    report["exchange"],
                    f"{1e3 * ours.seconds:.1f}",
                    report["messages_per_iteration"],
                    f"{report['bytes_per_iteration'] / 1e3:.0f}",
                    f"{report['total_bytes_per_iteration'] / 1e3:.0f}",
                )
                return report

            measure("built in", [tensor, "-r", rank, "-c", "embedded"])
            direct = [tensor, "-r", rank, "-c", "point-to-point"]
            report = measure("built in", direct)
            parts = options.folder / "parts.txt"
            generator = random.Random(0)
            with parts.open("w") as file:
                for _ in range(report["nonzeros"] + report["duplicates"]):
                    file.write(f"{generator.randrange(options.exchanges)}\n")
            measure("random", [*direct, "--nonzero-partition", parts])


def main() -> None:
    parser = ArgumentParser(prog="bench cpd", description=__doc__)
    add = parser.add_argument
    add("tensors", nargs="*", default=list(GENERATED), help=f"files, or {', '.join(GENERATED)}")
    add("--build-dir", type=Path, default=ROOT / "build")
    add("--ranks", type=int, nargs="+", default=[16, 32, 21], help="of the decomposition")
    add("--devices", nargs="+", choices=["cpu", "gpu"], default=["cpu"])
    add("--iterations", type=int, default=6, help="at least 2, since the first is not timed")
    add("--options", default="", help="more for starmeans, as in --options='--gpu-memory 1G'")
    add("--splatt", type=Path, help="the splatt program")
    add("--splatt-options", default="", help="more for it, as in --splatt-options='--csf all'")
    add("--splatt-blas-threads", type=int, help="default: one for each core")
    add("--exchanges", type=int, metavar="P", help="compare exchanges and partitions on P ranks")
    add("--delay-ms", type=float, help="put those in network namespaces, with this one-way delay")
    options = parser.parse_args()
    if options.iterations < 2:
        parser.error("--iterations must be at least 2")
    print(f"CPU: {machine.processor()}\n")
    with tempfile.TemporaryDirectory(prefix="starmeans-bench-") as folder:
        options.folder = Path(folder)
        (compare_exchanges if options.exchanges else compare_with_splatt)(options)


if __name__ == "__main__":
    main()
