"""Timeouts. A wait is cut into slices, so that signal handlers run between them."""

import math
import time

# In seconds. It is also how soon a waiting call learns that the other end has gone.
SLICE = 0.05


def deadline_after(timeout: float | None) -> float:
    if timeout is None:
        return math.inf
    if not timeout >= 0:
        raise ValueError(f"the timeout must be None or at least 0 seconds, not {timeout}")
    return time.monotonic() + timeout


def next_slice(deadline: float) -> float:
    """How long to wait next. It is 0 once the deadline has passed."""
    return max(0.0, min(SLICE, deadline - time.monotonic()))
