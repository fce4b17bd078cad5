"""Arrays as messages. Each is a .npy file of version 1.0, and never holds a pickle."""

import ast
import sys
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import ArrayLike, NDArray

MAGIC = b"\x93NUMPY\x01\x00"
# The format pads a header to a multiple of this.
ALIGNMENT = 64


def encode(array: ArrayLike) -> tuple[bytes, NDArray[Any]]:
    """The header of `array`, and a row-major array that has the bytes to follow it."""
    if type(array) is not np.ndarray:
        if "numpy.ma" in sys.modules and isinstance(array, np.ma.MaskedArray):
            raise TypeError("a masked array would lose its mask: send its data and its mask")
        array = np.asarray(array)
    if array.flags.c_contiguous:
        return header(array.dtype, False, array.shape), array
    if array.flags.f_contiguous:
        return header(array.dtype, True, array.shape), array.T
    return header(array.dtype, False, array.shape), np.ascontiguousarray(array)


@lru_cache(256)
def header(dtype: np.dtype[Any], is_fortran_order: bool, shape: tuple[int, ...]) -> bytes:
    descr = encode_dtype(dtype)
    text = f"{{'descr': {descr}, 'fortran_order': {is_fortran_order}, 'shape': {shape}, }}"
    text += " " * (-(len(MAGIC) + 2 + len(text) + 1) % ALIGNMENT) + "\n"
    if len(text) > 0xFFFF:
        raise ValueError(f"the dtype needs a header of {len(text)} bytes, and the limit is 65535")
    return MAGIC + len(text).to_bytes(2, "little") + text.encode()


@lru_cache(256)
def encode_dtype(dtype: np.dtype[Any]) -> str:
    if dtype.hasobject:
        raise TypeError(f"an array of dtype {dtype} holds Python objects, which cannot be sent")
    descr = ascii(dtype_to_descr(dtype))
    if descr_to_dtype(ast.literal_eval(descr)) != dtype:
        raise TypeError(f"the .npy format has no name for dtype {dtype}: send a view of another")
    return descr


@lru_cache(256)
def decode_dtype(descr: str) -> np.dtype[Any]:
    try:
        dtype: np.dtype[Any] = descr_to_dtype(ast.literal_eval(descr))
    except Exception as error:
        cause = f"its dtype {descr:.80} is not valid"
        raise ValueError(
            f"the next message is not an array: {cause}. It stays for receive()"
        ) from error
    if dtype.hasobject or dtype.subdtype:
        cause = f"its dtype {dtype} is not plain data"
        raise ValueError(f"the next message is not an array: {cause}. It stays for receive()")
    return dtype
