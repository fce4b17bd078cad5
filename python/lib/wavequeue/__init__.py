"""Queues of messages and NumPy arrays between processes, and streams from a GPU.

docs/python.md in the repository is the manual.
"""

import os

from ._native import Closed, Deserted, remove
from ._queue import Consumer, Producer, Segment
from ._stream import Stream

__all__ = [
    "Closed",
    "Consumer",
    "Deserted",
    "Producer",
    "Segment",
    "Stream",
    "get_include",
    "remove",
]


def get_include() -> str:
    """The folder that holds wavequeue/wavequeue.hpp, for a compiler's -I option."""
    return os.path.join(os.path.dirname(__file__), "include")
