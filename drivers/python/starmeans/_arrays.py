"""What the three algorithms share in reading their arguments."""

import sys
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError

RandomState = int | np.random.RandomState | None


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def from_tensor(value: Any) -> Any:
    """A PyTorch tensor as a NumPy array, in the same memory if it can be. Else `value` itself."""
    if not is_tensor(value):
        return value
    return (value.float() if str(value.dtype) == "torch.bfloat16" else value).numpy(force=True)


def as_numbers(value: Any, name: str, dimensions: int) -> NDArray[Any]:
    array = np.asarray(from_tensor(value))
    if array.dtype.kind not in "biuf" or array.ndim != dimensions:
        raise InputError(
            f"{name} has {array.ndim} dimensions and type {array.dtype}; it must be a dense array "
            f"of real numbers with {dimensions}"
        )
    return array


def as_doubles(value: Any, name: str, dimensions: int) -> NDArray[np.float64]:
    return np.require(as_numbers(value, name, dimensions), np.float64, ["C", "A"])


def whole_number(value: object, name: str, least: int, most: int = 2**63 - 1) -> int:
    """A float will do, as in gpu_memory=8e9."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} is {value!r}; it must be a whole number from {least} to {most}")
    return int(value)


def seed_of(random_state: RandomState) -> int:
    """A whole number is the program's --seed. None draws from NumPy's global generator."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        draw = np.random.randint if random_state is None else random_state.randint
        return int(draw(2**63 - 1, dtype=np.int64))
    return whole_number(random_state, "random_state", 0, 2**64 - 1)
