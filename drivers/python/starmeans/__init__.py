"""Exact k-means, matrix products and sparse CP decomposition on CPUs, GPUs and MPI ranks.

Importing the package loads neither the library nor scikit-learn. The first call starts the workers,
which sleep between calls.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._cpd import CPResult, cp_als
    from ._errors import Error, InputError
    from ._gemm import gemm
    from ._kmeans import KMeans
    from ._session import shutdown

    __version__: str

__all__ = ["CPResult", "Error", "InputError", "KMeans", "cp_als", "gemm", "shutdown"]

_HOMES = {
    "CPResult": "_cpd",
    "Error": "_errors",
    "InputError": "_errors",
    "KMeans": "_kmeans",
    "cp_als": "_cpd",
    "gemm": "_gemm",
    "shutdown": "_session",
}

# Hidden from type checkers, which would otherwise accept any name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
        return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
