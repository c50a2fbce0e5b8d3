"""Lets the ranks of a collective call agree before the library is entered."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from ._errors import InputError

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

T = TypeVar("T")


class Ranks:
    """Those of a communicator, or this process alone."""

    def __init__(self, comm: "Intracomm | None") -> None:
        if comm is not None and not (hasattr(comm, "py2f") and comm and comm.Is_intra()):
            raise InputError(f"comm is {comm!r}; it must be an intracommunicator of mpi4py")
        self.comm = comm
        self.is_first = comm is None or comm.rank == 0

    def gather(self, value: T) -> list[T]:
        """Collective. Every rank's value, in rank order."""
        values: list[T] = [value] if self.comm is None else self.comm.allgather(value)
        return values

    def from_first(self, make: Callable[[], T]) -> T:
        """Collective. What `make` returns on rank 0."""
        with self.together():
            value = make() if self.is_first else None
        return self.gather(value)[0]  # type: ignore[return-value]

    @contextmanager
    def together(self) -> Iterator[None]:
        """Collective. If the block raises on any rank, it raises on all, so that none waits."""
        try:
            yield
        except Exception as error:
            self.gather(f"{type(error).__name__}: {error}")
            raise
        for rank, failure in enumerate(self.gather("")):
            if failure:
                raise InputError(f"rank {rank} raised {failure}")

    def expect_same(self, **values: Any) -> None:
        """Collective. Ranks with different parameters would take different paths, and hang."""
        if self.comm is None:
            return
        first, *others = self.gather(values)
        for rank, other in enumerate(others, 1):
            for name in values:
                if other[name] != first[name]:
                    raise InputError(
                        f"{name} is {other[name]!r} on rank {rank}, but {first[name]!r} on rank 0"
                    )
