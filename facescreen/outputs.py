"""The one way in which a command writes: it replaces all that it can show that it wrote, and nothing else.

A hidden ledger in the folder holds each file's name and digest, entered before the file itself appears. So
however a run ends, the next can tell its files from the user's, and from those that the user has edited.
"""

import hashlib
import json
import os
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from facescreen.old_outputs import written_by_0_1_0

NAMES_IN_A_MESSAGE = 5


class InTheWay(ValueError):
    """Writing would replace a file of the user's, or mix two runs."""


@dataclass(frozen=True)
class Outputs:
    """What one run of a command may write."""

    folder: Path
    kind: str  # A run replaces the earlier one of its kind, and leaves other kinds alone.
    names: Collection[str]  # Relative to the folder, with forward slashes.
    inputs: Collection[Path | None] = ()

    @property
    def ledger(self) -> Path:
        return self.folder / f".facescreen-{self.kind}"

    def check(self) -> dict[str, str]:
        """Return the names and digests of the earlier run's files, or raise InTheWay. It writes nothing."""
        entered = self._entered()
        present = {name: _digest(self.folder / name) for name in entered if _identity(self.folder / name)}
        earlier = {name: digest for name, digest in present.items() if digest == entered[name]}
        old = written_by_0_1_0(self.folder, self.kind, self.names)
        earlier |= {name: _digest(self.folder / name) for name in old if name not in entered}
        # Unlike Path.exists, os.path's does not raise for a name that is too long.
        inputs = {_identity(path.resolve()) for path in self.inputs if path and os.path.exists(path)}  # noqa: PTH110
        self._refuse(
            [name for name in {*self.names, *earlier} if _identity(self.folder / name) in inputs],
            "its own input",
        )
        self._refuse(present.keys() - earlier.keys(), "what was changed after FaceScreen wrote it")
        ours = {_identity(self.folder / name) for name in earlier}
        self._refuse(
            {obstacle for name in self.names if (obstacle := self._obstacle(name, ours))},
            "what it did not write",
        )
        return earlier

    @contextmanager
    def replacing(self) -> Iterator["Writer"]:
        """Remove the earlier run's files, and then let this run write its own."""
        earlier, seen = self.check(), self._entered()
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.ledger.open("a", encoding="utf-8") as ledger:
            if not _lock(ledger) or self._entered() != seen:
                raise InTheWay(f"Another run is writing in {self.folder}. Wait for it, or write elsewhere.")
            _enter(ledger, {name: digest for name, digest in earlier.items() if name not in seen})
            # Last first: a run ends with the file that marks it as whole.
            for name in reversed([*(seen | earlier)]):
                self._remove(name, name in earlier)
            ledger.truncate(0)
            yield Writer(self.folder, ledger)

    def replace(self, files: Mapping[str, bytes]) -> None:
        with self.replacing() as writer:
            writer.write(files)

    def _entered(self) -> dict[str, str]:
        entries = {}
        with suppress(FileNotFoundError, NotADirectoryError):
            for line in self.ledger.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # A line that was cut short names no file that exists.
                    name, digest = json.loads(line)
                    if not Path(name).is_absolute() and ".." not in Path(name).parts:
                        entries[name] = digest
        return entries

    def _obstacle(self, name: str, ours: Collection[object]) -> str | None:
        for parent in Path(name).parents[:-1]:
            if _identity(self.folder / parent) and not (self.folder / parent).is_dir():
                return parent.as_posix()
        found = _identity(self.folder / name)
        return name if found and found not in ours else None

    def _refuse(self, names: Collection[str], what: str) -> None:
        if names:
            more = len(names) - NAMES_IN_A_MESSAGE
            listed = ", ".join(sorted(names)[:NAMES_IN_A_MESSAGE]) + (f" and {more} more" if more > 0 else "")
            raise InTheWay(
                f"Nothing was written, because this command would replace {what}: {listed} in "
                f"{self.folder.absolute()}. Move {'them' if len(names) > 1 else 'it'}, or write elsewhere."
            )

    def _remove(self, name: str, is_ours: bool) -> None:
        _partial(self.folder / name).unlink(missing_ok=True)
        if is_ours:
            (self.folder / name).unlink(missing_ok=True)
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):  # It holds other files.
                (self.folder / parent).rmdir()


@dataclass(frozen=True)
class Writer:
    folder: Path
    ledger: TextIO

    def write(self, files: Mapping[str, bytes], *, private: bool = False) -> None:
        """Write these files in order, each whole or not at all. Only its owner can read a `private` one."""
        for name, data in files.items():
            path = self.folder / name
            if _identity(path):
                raise InTheWay(f"{path} was not written by this run, so it was kept and the run stopped.")
            _enter(self.ledger, {name: hashlib.sha256(data).hexdigest()})
            path.parent.mkdir(parents=True, exist_ok=True)
            _partial(path).touch(0o600 if private else 0o666)
            _partial(path).write_bytes(data)
            _partial(path).replace(path)


def _enter(ledger: TextIO, digests: Mapping[str, str]) -> None:
    ledger.writelines(f"\n{json.dumps(entry)}" for entry in digests.items())
    ledger.flush()


def _lock(ledger: TextIO) -> bool:
    """Hold the ledger until it is closed, unless another run does. Windows has no such lock."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(ledger, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:  # Nor have some network drives.
            return not isinstance(error, BlockingIOError)
    return True


def _partial(path: Path) -> Path:
    return path.with_name(f".{path.name}.facescreen-part")


def _identity(path: Path) -> tuple[int, int] | None:
    """Return what tells a file from all others however its name is spelled, or None if there is none."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_dev, status.st_ino


def _digest(path: Path) -> str:
    """Only a plain file has one."""
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
