"""The ways in which a program fails."""


class UnsupportedError(Exception):
    """The assembly has something whose meaning the interpreter does not know."""


class FaultError(Exception):
    """An access is outside its allocation, or misaligned."""


class HangError(Exception):
    """The kernels did not finish."""
