"""Keeps the peers' slow builds, by content."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

BUILD_LIMIT = 1800


def default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mcmcc-bench"


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def cached(path: Path, make: Callable[[Path], object]) -> Path:
    """Makes the file under another name first, so that an interrupted build is never reused."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"partial-{path.name}")
        make(partial)
        partial.rename(path)
    return path
