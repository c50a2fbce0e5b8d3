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
WN18RR = ROOT.parent / "shared" / "data" / "wn18rr.tns"
ON_CORES = {"STARPU_NCUDA": "0"}

PINNED = {"OMP_PROC_BIND": "spread", "OMP_PLACES": "threads", "OPENBLAS_NUM_THREADS": "1"}
# SPLATT's speed depends much on these, so it is timed under each, and the fastest counts.
SPLATT_SETTINGS: dict[str, tuple[list[str], dict[str, str]]] = {
    "default": ([], {}),
    "passive": ([], {"OMP_WAIT_POLICY": "passive"}),
    "pinned": ([], PINNED),
    "csf-all": (["--csf", "all"], PINNED),
    "tile": (["--tile"], PINNED),
    "csf-all-tile": (["--csf", "all", "--tile"], PINNED),
    "csf-all-passive": (["--csf", "all"], {"OMP_WAIT_POLICY": "passive"}),
    "4-threads": (["-t", "4"], PINNED),
    "1-thread": (["-t", "1"], PINNED),
}
FOR_SMALL_FILES = ("4-threads", "1-thread")
SMALL_FILE_BYTES = 20e6

Report = dict[str, Any]


@dataclass
class Timing:
    seconds: float  # The median iteration, the first left out.
    peak_bytes: int
    fit: float
    setting: str = ""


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
    return report, Timing(statistics.median(report["iteration_seconds"][1:]), peak, report["fit"])


def run_splatt(options: Namespace, tensor: Path, rank: int, setting: str) -> Timing:
    arguments, environment = SPLATT_SETTINGS[setting]
    if "avx512vl" in machine.processor_flags():
        # OpenBLAS may not know a new processor.
        environment = environment | {"OPENBLAS_CORETYPE": "SkylakeX"}
    command = [options.splatt, "cpd", tensor, "-r", rank, "-i", options.iterations, "--tol", 0]
    command += ["--nowrite", "--seed", 1, "-t", len(os.sched_getaffinity(0)), *arguments]
    output, peak = run(command, environment)
    lines = re.findall(r"its = +\d+ \(([\d.]+)s\) +fit = (\S+)", output)
    seconds = statistics.median(float(time) for time, _ in lines[1:])
    print(f"SPLATT, {setting}: {1e3 * seconds:.0f} ms, {peak / 1e6:.0f} MB", file=sys.stderr)
    return Timing(seconds, peak, float(lines[-1][1]), setting)


def fastest_splatt(options: Namespace, tensor: Path, rank: int) -> Timing:
    is_small = tensor.stat().st_size < SMALL_FILE_BYTES
    settings = options.splatt_settings or [
        name for name in SPLATT_SETTINGS if is_small or name not in FOR_SMALL_FILES
    ]
    timings = [run_splatt(options, tensor, rank, setting) for setting in settings]
    return min(timings, key=lambda timing: timing.seconds)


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


def cells_of(timing: Timing) -> list[str]:
    return [f"{1e3 * timing.seconds:.1f}", f"{timing.peak_bytes / 1e6:.0f}", f"{timing.fit:.9g}"]


def compare_with_splatt(options: Namespace) -> None:
    peer_heading = ["SPLATT, ms", "MB", "fit", "setting", "ratio"] if options.splatt else []
    print_heading("tensor", "rank", "device", "set-up, s", "ms", "MB", "fit", *peer_heading)
    for name in options.tensors:
        tensor = tensor_file(name, options.folder)
        for rank in options.ranks:
            peer = fastest_splatt(options, tensor, rank) if options.splatt else None
            for device in options.devices:
                environment = ON_CORES if device == "cpu" else {}
                report, ours = run_ours(options, [], [tensor, "-r", rank], environment)
                set_up = sum(report["seconds"][part] for part in ("read", "partition", "build"))
                cells = [Path(name).name, rank, report["device"], f"{set_up:.2f}", *cells_of(ours)]
                if peer:
                    cells += [*cells_of(peer), peer.setting, f"{peer.seconds / ours.seconds:.1f}"]
                print_row(*cells)


def compare_exchanges(options: Namespace) -> None:
    launcher: list[object] = ["mpirun", "--oversubscribe", "-np", options.exchanges]
    if options.delay_ms is not None:
        launcher = [ROOT / "tests" / "network" / "hosts.py", "--hosts", options.exchanges]
        launcher += ["--ranks-per-host", 1, "--delay-ms", options.delay_ms, "--"]
    counts = ["messages", "fragments", "kB", "kB, all ranks"]
    print_heading("tensor", "rank", "partition", "exchange", "ms", *counts)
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
                    report["fragments_per_iteration"],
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
    public = [str(WN18RR)] if WN18RR.exists() else []
    add(
        "tensors",
        nargs="*",
        default=[*public, *GENERATED],
        help=f"files, or {', '.join(GENERATED)}",
    )
    add("--build-dir", type=Path, default=ROOT / "build")
    add("--ranks", type=int, nargs="+", default=[16, 32, 21], help="of the decomposition")
    add("--devices", nargs="+", choices=["cpu", "gpu"], default=["cpu"])
    add("--iterations", type=int, default=6, help="at least 2, since the first is not timed")
    add("--options", default="", help="more for starmeans, as in --options='--gpu-memory 1G'")
    add("--splatt", type=Path, help="the splatt program")
    add("--splatt-settings", nargs="+", choices=SPLATT_SETTINGS, help="default: all that suit")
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
