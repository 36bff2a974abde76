"""Errors, warnings and progress from the library, and the lock that guards its handles."""

import sys
import time
import warnings
from _thread import allocate_lock

from . import _native
from ._spelling import respell

_SECONDS_BEFORE_PROGRESS = 1


class Error(Exception):
    """A fault in the model, the data, the options or the machine."""

    __module__ = "mcmcc"


class ModelWarning(UserWarning):
    """Something about the model or its data that deserves a look."""

    __module__ = "mcmcc"


class UntrustedWarning(ModelWarning):
    """The result is not to be trusted. The command would exit with status 3."""

    __module__ = "mcmcc"


def warn(message: str, category: type[Warning] = ModelWarning) -> None:
    """Points at the first line outside this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


class _Display:
    """One line of progress, on a terminal or in a notebook."""

    def __init__(self) -> None:
        self.start = 0.0
        self.width = 0

    def hear(self, news: str | tuple[str, int, int, int]) -> None:
        if isinstance(news, str):
            self.clear()
            warn(respell(news))
            return
        is_watched = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        if not is_watched or time.monotonic() - self.start < _SECONDS_BEFORE_PROGRESS:
            return
        activity, done, planned, divergences = news
        line = activity if activity == "warming up" else f"{activity}: {done:,} of {planned:,}"
        line = (line + f"; divergences: {divergences:,}" * (divergences > 0)).ljust(self.width)
        print(f"\r{line}", end="", file=sys.stderr, flush=True)
        self.width = len(line)

    def clear(self) -> None:
        if self.width:
            print(f"\r{' ' * self.width}\r", end="", file=sys.stderr, flush=True)
        self.width = 0


class Channel:
    """Shared by a model and all that comes of it. Every call is made inside `with channel:`, since
    a handle serves one thread at a time."""

    def __init__(self) -> None:
        self.lock = allocate_lock()
        self._display = _Display()
        self.handle = _native.new_channel(self._display.hear, lambda text: Error(respell(text)))

    def __enter__(self) -> None:
        self._display.start = time.monotonic()
        self.lock.acquire()

    def __exit__(self, *failure: object) -> None:
        self.lock.release()
        self._display.clear()
