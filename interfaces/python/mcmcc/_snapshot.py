"""The files behind a fit or a prediction, as a pickle carries them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from ._channel import Error
from ._options import FilePath

# For each path, its last name and the contents of each file under that name.
Contents: TypeAlias = list[tuple[str, dict[str, bytes]]]


def _files(path: str) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
    for folder, inner, names in os.walk(path):
        # Checkpoints serve only to extend the folder that has them.
        inner[:] = [each for each in inner if (folder, each) != (path, "resume")]
        yield from (os.path.join(folder, name) for name in names)


class Snapshot:
    """Notes the state of files that have just been read, and reads them again only if asked."""

    def __init__(self, paths: Sequence[FilePath]) -> None:
        self._paths = [os.path.abspath(path) for path in paths]
        self._state = self._find_state()

    def _find_state(self) -> dict[str, tuple[int, int]]:
        files = (file for path in self._paths for file in _files(path) if os.path.isfile(file))
        return {file: ((status := os.stat(file)).st_size, status.st_mtime_ns) for file in files}

    def read(self) -> Contents:
        from pathlib import Path

        now = self._find_state()
        if any(now.get(file) != state for file, state in self._state.items()) or not all(
            map(os.path.exists, self._paths)
        ):
            raise Error(f"error: cannot pickle this, as {', '.join(self._paths)} has since changed")
        return [
            (
                os.path.basename(path),
                {
                    os.path.relpath(file, os.path.dirname(path)): Path(file).read_bytes()
                    for file in _files(path)
                    if file in self._state
                },
            )
            for path in self._paths
        ]


class Restored:
    """The same files in a temporary folder, which lasts as long as this does."""

    def __init__(self, contents: Contents) -> None:
        import tempfile
        import weakref

        folder = tempfile.mkdtemp(prefix="mcmcc-")
        weakref.finalize(self, _remove, folder, os.getpid())
        self.paths = _write(folder, contents)


def _remove(folder: str, maker: int) -> None:
    """A forked process shares the folder with its parent, which still needs it."""
    import shutil

    if os.getpid() == maker:
        shutil.rmtree(folder, ignore_errors=True)


def _write(folder: str, contents: Contents) -> list[str]:
    paths = []
    for number, (name, files) in enumerate(contents):
        root = os.path.join(folder, str(number))
        for place, content in files.items():
            path = os.path.join(root, place)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(content)
        paths.append(os.path.join(root, name))
    return paths
