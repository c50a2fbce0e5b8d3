"""The command line."""

import argparse
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from .data import KINDS
from .library import DTYPES, GPU_ROUTES
from .workloads import BY_NAME, parse_workload

T = TypeVar("T")

DESCRIPTION = """Times starmeans beside its peers on the same arrays, from the same start.
Options marked LIST take values joined by commas, and every combination gets a row."""


def explained(parse: Callable[[str], T]) -> Callable[[str], T]:
    """argparse shows the message of its own error type only."""

    def parse_or_explain(text: str) -> T:
        try:
            return parse(text)
        except (ValueError, OSError) as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    return parse_or_explain


def list_of(parse: Callable[[str], T]) -> Callable[[str], list[T]]:
    return explained(lambda text: [parse(item) for item in text.split(",")])


def one_of(choices: Iterable[str]) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            raise ValueError(f"{text!r} is not one of {', '.join(choices)}")
        return text

    return parse


def or_auto(parse: Callable[[str], int]) -> Callable[[str], int | None]:
    return lambda text: None if text == "auto" else parse(text)


def quantity(text: str) -> int:
    """A count or a size in bytes, such as 4096, 512Ki, 1.5M or 20GB."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)(?:([kKMG])(i?))?B?", text)
    if not match:
        raise ValueError(f"{text!r} is not a number such as 4096, 512Ki, 1.5M or 20GB")
    power = " KMG".index((match[2] or " ").upper())
    return round(float(match[1]) * pow(1024.0 if match[3] else 1000.0, power))


def positive(parse: Callable[[str], float]) -> Callable[[str], float]:
    def parse_positive(text: str) -> float:
        if not (value := parse(text)) > 0:
            raise ValueError(f"{text!r} is not above 0")
        return value

    return explained(parse_positive)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=DESCRIPTION)

    def add_list(flag: str, parse: Callable[[str], object], default: str, text: str) -> None:
        text = f"{text} (default: {default})"
        parser.add_argument(flag, type=list_of(parse), default=default, metavar="LIST", help=text)

    def add_switch(flag: str, text: str) -> None:
        parser.add_argument(flag, action="store_true", help=text)

    def add_number(flag: str, parse: Callable[[str], float], default: str, text: str) -> None:
        text = f"{text} (default: {default})"
        parser.add_argument(flag, type=positive(parse), default=default, metavar="N", help=text)

    parser.add_argument(
        "workloads",
        nargs="*",
        type=explained(parse_workload),
        metavar="WORKLOAD",
        help=f"a shape such as 1Mx17x300 (rows, columns, k), a file and k such as rows.npy:64, "
        f"or {', '.join(BY_NAME)} (default: all for the device)",
    )
    parser.add_argument(
        "--mode",
        choices=("table", "buffering", "program"),
        default="table",
        help="table: the library against its peers (default); buffering: single against double "
        "buffering with residency off; program: its start-up, and its reading of a cached file",
    )
    add_switch("--cpu", "leave the GPUs out and compare with the CPU peers")
    add_list("--kind", one_of(KINDS), "mixture", f"{', '.join(KINDS)}")
    add_list("--dtype", one_of(DTYPES), "float32", f"{', '.join(DTYPES)}")
    add_list("--memory", one_of(("pinned", "pageable")), "pinned", "pinned, pageable")
    add_list("--batch-rows", or_auto(quantity), "auto", "rows in a batch")
    add_list("--prefetch", or_auto(quantity), "auto", "batches sent ahead")
    add_list("--gpu-memory", or_auto(quantity), "auto", "cap such as 8GB; auto is the workload's")
    add_list("--gpu-route", one_of(GPU_ROUTES), "best", ", ".join(GPU_ROUTES))
    add_switch("--no-resident", "send every batch to the GPU on every pass")
    add_switch("--weights", "weight the rows; the GPU peers cannot, and run unweighted")
    add_switch("--predict", "label the rows by the start centroids in place of a fit")
    parser.add_argument(
        "--init",
        choices=("rows", "kmeans++"),
        default="rows",
        help="start from the random rows that the peers get (default), or seed, timed apart",
    )
    add_number("--n-init", int, "1", "runs with --init kmeans++; no peers are timed above 1")
    parser.add_argument(
        "--iterations", type=positive(int), metavar="N", help="(default: 20; buffering: 5)"
    )
    add_number("--repeats", int, "3", "timed runs after the warm-up; the median counts")
    add_number("--scale", float, "1", "factor on every workload's rows and cap")
    add_switch("--no-peers", "time starmeans only")
    add_number(
        "--peer-seconds",
        float,
        "1.5",
        "a GPU peer whose repeats would take longer runs fewer iterations, and its time is "
        "extrapolated and marked ~; inf runs them all",
    )
    add_number("--check-rows", quantity, "1000", "labels checked against float64")
    add_number("--file-size", quantity, "4GB", "of the file that --mode program writes in TMPDIR")
    add_switch("--show-iterations", "print our time for each iteration, and the task counts")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every figure here")
    parser.add_argument("--build-dir", type=Path, required=True, help=argparse.SUPPRESS)

    options = parser.parse_args()
    if options.predict and (options.weights or options.init != "rows"):
        parser.error("--predict takes neither --weights nor --init kmeans++")
    if options.n_init > 1 and options.init == "rows":
        parser.error("--n-init needs --init kmeans++")
    if options.workloads and options.mode != "table":
        parser.error(f"--mode {options.mode} has its own workloads")
    return options
