"""What the library's exceptions become."""


class Error(RuntimeError):
    """A failure that is not the input's fault."""

    __module__ = "starmeans"


class InputError(Error, ValueError):
    """Bad data or parameters."""

    __module__ = "starmeans"
