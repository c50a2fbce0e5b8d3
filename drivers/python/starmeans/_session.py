"""The process's one set of workers: when they start and stop, and whose turn it is."""

import atexit
import fcntl
import os
import signal
import sys
import tempfile
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from ._errors import Error

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

    from . import _core


@contextmanager
def _default_variables(defaults: dict[str, str]) -> Iterator[None]:
    added = {name: value for name, value in defaults.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


def _thread_limit() -> dict[str, str]:
    """joblib, Dask and Ray divide the cores among their workers by OMP_NUM_THREADS."""
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0]
    if not limit.isdecimal() or not 0 < int(limit) < len(os.sched_getaffinity(0)):
        return {}
    # Every such process would bind its workers to the same first cores.
    return {"STARPU_NCPU": limit, "STARPU_WORKERS_NOBIND": "1"}


def _is_pool_worker() -> bool:
    multiprocessing = sys.modules.get("multiprocessing")
    return multiprocessing is not None and multiprocessing.parent_process() is not None


@contextmanager
def _turn_on_gpus() -> Iterator[None]:
    """Processes that each planned for all free GPU memory would wait for each other for ever."""
    devices = zlib.crc32(os.environb.get(b"CUDA_VISIBLE_DEVICES", b""))
    path = Path(tempfile.gettempdir(), f"starmeans-{os.getuid()}-gpus-{devices:x}.lock")
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _raises_on_sigint() -> bool:
    return (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )


class Session:
    """StarPU is one per process, and serves one call at a time."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._busy = False
        self._workers: _core.Workers | None = None
        self._seat: tuple[bytes, int, int] | None = None  # A name for the group, rank and size.
        self._ends_with_mpi = False

    @contextmanager
    def call(self, comm: "Intracomm | None" = None, small: bool = False) -> Iterator["_core.Call"]:
        """Waits for other threads' calls. A small call runs on this thread."""
        with self._lock:
            if self._busy:
                raise Error("starmeans was called from within a starmeans call")
            if comm is not None:
                self._join(comm)
            workers = self._workers or self._start(None)
            takes_turns = comm is None and not small and workers.gpus > 0 and _is_pool_worker()
            try:
                self._busy = True
                with _turn_on_gpus() if takes_turns else nullcontext():
                    yield workers.call(comm is not None, small, not small and _raises_on_sigint())
            finally:
                self._busy = False

    def stop(self) -> None:
        """Waits for a call in another thread. It waits for no other rank."""
        with self._lock:
            if self._workers is not None and not self._busy:
                workers, self._workers, self._seat = self._workers, None, None
                workers.close()

    def _start(self, comm: "Intracomm | None") -> "_core.Workers":
        from . import _core

        with _default_variables(_thread_limit()):
            self._workers = _core.Workers(None if comm is None else comm.py2f())
        return self._workers

    def _join(self, comm: "Intracomm") -> None:
        """Collective. Keeps the workers only if all were started together, by just these ranks."""
        seats = comm.allgather(self._seat)
        if seats[0] and seats == [(seats[0][0], rank, comm.size) for rank in range(comm.size)]:
            return
        self.stop()
        self._end_with_mpi()
        name = comm.bcast(os.urandom(16))
        self._start(comm)
        self._seat = (name, comm.rank, comm.size)

    def _end_with_mpi(self) -> None:
        """MPI_Finalize begins by deleting the attributes of COMM_SELF."""
        from mpi4py import MPI

        if not self._ends_with_mpi:
            MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=lambda *_: self.stop()), True)
            self._ends_with_mpi = True

    def at_exit(self) -> None:
        """Ends a daemon thread's call, and keeps the lock so that it starts no other."""
        core = sys.modules.get(f"{__package__}._core")
        if core is not None:
            core.set_interrupted(True)
            self._lock.acquire()
            core.set_interrupted(False)
            self.stop()

    def before_fork(self) -> None:
        """A child inherits no threads. With none running, both processes can start anew."""
        self._lock.acquire()
        self.stop()

    def after_fork_in_parent(self) -> None:
        self._lock.release()

    def after_fork_in_child(self) -> None:
        self._lock = threading.RLock()


session = Session()
atexit.register(session.at_exit)
os.register_at_fork(
    before=session.before_fork,
    after_in_parent=session.after_fork_in_parent,
    after_in_child=session.after_fork_in_child,
)


def shutdown() -> None:
    """Ends the sleeping workers and frees all that they hold. The next call starts new ones."""
    session.stop()
