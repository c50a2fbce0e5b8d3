"""The table and buffering modes: every case through starmeans and the peers, in one process."""

import importlib
import math
import os
from argparse import Namespace
from contextlib import closing

from . import ceilings, data, machine
from .cases import Case, buffering_cases, table_cases
from .cpu_peers import blas_kernels
from .gpu_peers import release_gpu_memory
from .library import Problem, Starmeans, StarmeansError
from .measure import PeerTimes, time_ours, time_peers
from .table import Row, Table, choose_columns


def import_torch() -> bool:
    """Importing it starts no CUDA context, and lets it load the CUDA libraries it was built for."""
    try:
        return importlib.import_module("torch").version.cuda is not None
    except ImportError:
        return False


class Comparison:
    def __init__(self, starmeans: Starmeans, has_torch: bool, options: Namespace) -> None:
        self._starmeans = starmeans
        self._options = options
        self._on_gpu = starmeans.gpus > 0
        self._use_torch = has_torch and self._on_gpu
        buffering = options.mode == "buffering"
        self._with_peers = not (options.no_peers or buffering or options.n_init > 1)
        self._cases = buffering_cases(options) if buffering else table_cases(options, self._on_gpu)
        self._buffer = starmeans.allocate(
            max(ceilings.PROBE_BYTES, *(c.nbytes for c in self._cases))
        )
        starmeans.set_pinned(True)
        self._store = data.RowStore(self._buffer, self._use_torch)
        self._ceilings = self._measure_ceilings()
        self._first_seconds: dict[str, float] = {}
        self._peer_times: dict[object, PeerTimes] = {}

    def run(self) -> bool:
        """Whether starmeans ran every case and labelled every sample rightly."""
        facts = self._describe_machine()
        print(*(f"{name}: {fact}" for name, fact in facts.items()), "", sep="\n")
        columns = choose_columns(self._cases, self._options, self._on_gpu, self._with_peers)
        table = Table(columns, facts, self._options)
        passed = True
        try:
            for case in self._cases:
                try:
                    row = self._measure(case)
                    table.add(row)
                    passed &= row.ours.wrong_labels == 0
                except StarmeansError as error:
                    table.add_failure(case, str(error))
                    passed = False
        finally:
            table.print_notes()
        if self._with_peers and not self._on_gpu:
            print("BLAS:", "; ".join(blas_kernels()) or "unknown")
        return passed

    def _measure_ceilings(self) -> ceilings.Ceilings | None:
        if not self._on_gpu:
            return ceilings.measure_cpu()
        return ceilings.measure_gpu(self._buffer) if self._use_torch else None

    def _describe_machine(self) -> dict[str, str]:
        starmeans = self._starmeans
        facts = {"CPU": machine.processor()}
        if self._use_torch:
            facts["GPU"] = importlib.import_module("torch").cuda.get_device_name()
        facts["workers"] = f"{starmeans.cpu_workers} CPU, {starmeans.gpus} GPU"
        facts["ceilings"] = self._ceilings.describe() if self._ceilings else "need PyTorch"
        if self._on_gpu:
            facts["pinning"] = f"{self._buffer.nbytes / starmeans.pin_seconds / 1e9:.1f} GB/s"
        if self._with_peers:
            facts["peers"] = machine.peer_versions(self._on_gpu)
        return facts

    def _make_problem(self, case: Case) -> Problem:
        workload = case.workload
        recipe = data.Recipe(case.kind, case.dtype, workload.columns, workload.file)
        if not self._store.holds(recipe, workload.rows):
            self._starmeans.set_pinned(True)  # The GPU fills pageable memory ten times slower.
        rows = self._store.rows(recipe, workload.rows)
        self._starmeans.set_pinned(case.memory == "pinned")
        weights = data.random_weights(len(rows)) if self._options.weights else None
        return Problem(rows, data.random_rows(rows, workload.k), weights, self._options.predict)

    def _measure(self, case: Case) -> Row:
        problem = self._make_problem(case)
        if self._use_torch:
            release_gpu_memory()
        ours = time_ours(self._starmeans, case, problem, self._options)

        key = case.peer_key
        if self._with_peers and key not in self._peer_times:
            times = time_peers(case, problem, ours.n_iter, self._on_gpu, self._options)
            self._peer_times[key] = times

        limits = self._ceilings
        return Row(
            case,
            ours,
            self._peer_times.get(key, PeerTimes()),
            call_floor=limits.call_floor(case, ours.n_iter) if limits else math.nan,
            iteration_floor=limits.iteration_floor(case) if limits else math.nan,
            first_seconds=self._first_seconds.setdefault(case.workload.name, ours.seconds),
        )


def run(options: Namespace) -> int:
    if options.cpu:
        os.environ["STARPU_NCUDA"] = "0"
    has_torch = not options.cpu and import_torch()
    with closing(Starmeans(options.build_dir)) as starmeans:
        return 0 if Comparison(starmeans, has_torch, options).run() else 1
