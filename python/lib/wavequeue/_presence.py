"""Decides which handles count as a process at their end, so that `Deserted` is true and prompt.

A handle that has been used has a seat, which the crate looks after. One that has not has a
placeholder, which a child inherits. So a worker counts from the moment that it is started.

But a parent usually keeps a copy of its workers' handle, and a forked worker has a copy of every
handle. Those copies must not keep anyone waiting. So an unused copy gives up its placeholder when:

- its process uses the other end of the same segment;
- its process is a worker that was given other handles of that kind as arguments; or
- it was inherited, and the parent has died.

Invariant: a handle that has never been through a fork or a spawn always counts.
"""

import os
import sys
import threading
from collections.abc import Iterator
from typing import Any, Generic, Self, TypeVar
from weakref import WeakSet

from . import _native

End = TypeVar("End", _native.Producer, _native.Consumer)

_handles: "WeakSet[Presence[Any]]" = WeakSet()
# Guards every handle's placeholder, and is held across a fork.
_lock = threading.RLock()
# The process that last began a fork. In a child, it becomes `_parent`.
_forker = 0
_parent: int | None = None
# Whether this is a forked child that has used no handle yet.
_is_new_child = False


class Presence(Generic[End]):
    """The part of a handle that joins and leaves its end."""

    def __init__(self, segment: _native.Segment, sent: _native.Placeholder | None = None) -> None:
        self._segment = segment
        self._placeholder: _native.Placeholder | None = sent or self._new_placeholder()
        self._joined: End | None = None
        # The same as `_joined`, or None while the next call has to go through `_use`.
        self._ready: End | None = None
        self._is_shared = self._is_inherited = sent is not None
        self._is_released = False
        # The launchers of the processes that the placeholder has been promised to.
        self._spawns: WeakSet[object] = WeakSet()
        with _lock:
            _handles.add(self)

    def _new_placeholder(self) -> _native.Placeholder:
        raise NotImplementedError

    def _join(self) -> End:
        raise NotImplementedError

    def release(self) -> None:
        """Leaves this end, as deleting the handle does. The queue stays open."""
        with _lock:
            _handles.discard(self)
            self._is_released = True
            self._ready = self._joined = self._placeholder = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def _check_not_released(self) -> None:
        if self._is_released:
            raise ValueError("this handle has been released")

    def _use(self) -> End:
        """Joins the end at the first call, and applies the rules above after a fork or a spawn."""
        with _lock:
            self._check_not_released()
            end = self._joined = self._joined or self._join()
            spare = [self, *_unassigned(), *filter(self._makes_spare, _handles)]
            have_withdrawn = [handle._withdraw() for handle in spare]
            self._ready = end if all(have_withdrawn) else None
            return end

    def _makes_spare(self, other: "Presence[Any]") -> bool:
        return (
            other._is_shared and other._segment is self._segment and type(other) is not type(self)
        )

    def _withdraw(self) -> bool:
        """Gives up the placeholder, unless a process that is being spawned has yet to get it."""
        if all(hasattr(launcher, "sentinel") for launcher in self._spawns):
            self._placeholder = None
        return self._placeholder is None

    def _lend_placeholder(self) -> object:
        """The placeholder, in a form that multiprocessing can take to another process."""
        from multiprocessing.context import get_spawning_popen
        from multiprocessing.reduction import DupFd

        with _lock:
            self._check_not_released()
            self._placeholder = self._placeholder or self._new_placeholder()
            self._is_shared = True
            if launcher := get_spawning_popen():
                self._spawns.add(launcher)
            for handle in _handles:
                handle._ready = None
            return DupFd(self._placeholder.fileno())


def notice_orphaning() -> None:
    """For a call that has been waiting a while."""
    if _parent is not None and _parent != os.getppid():
        with _lock:
            for handle in _handles:
                if handle._is_inherited:
                    handle._withdraw()


def _unassigned() -> "list[Presence[Any]]":
    """At a worker's first call, the inherited handles of a kind of which it was given others."""
    global _is_new_child
    is_first_call, _is_new_child = _is_new_child, False
    if not is_first_call or "multiprocessing" not in sys.modules:
        return []
    given = set(_handles_in(vars(sys.modules["multiprocessing"].current_process()), depth=4))
    kinds = set(map(type, given))
    return [h for h in _handles if h._is_inherited and type(h) in kinds and h not in given]


def _handles_in(value: object, depth: int) -> "Iterator[Presence[Any]]":
    if isinstance(value, Presence):
        yield value
    elif depth > 0 and isinstance(value, tuple | list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _handles_in(part, depth - 1)


def _before_fork() -> None:
    global _forker
    _lock.acquire()
    _forker = os.getpid()
    for handle in _handles:
        handle._ready, handle._is_shared = None, True
    # The child may be a new worker, for an end from which this process has withdrawn.
    for handle in _handles:
        if not (handle._placeholder or handle._joined or handle._is_inherited):
            handle._placeholder = handle._new_placeholder()


def _after_fork_in_child() -> None:
    global _parent, _is_new_child
    _parent, _is_new_child = _forker, True
    for handle in _handles:
        handle._is_inherited = True
        handle._spawns.clear()
    _lock.release()


os.register_at_fork(
    before=_before_fork, after_in_parent=_lock.release, after_in_child=_after_fork_in_child
)
