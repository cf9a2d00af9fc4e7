"""Writes a set of files whole or not at all."""

from __future__ import annotations

import errno
import os
import signal
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from npuc.errors import InputError, JobError

__all__ = ["write_files"]

_DEVICE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


def write_files(files: Mapping[Path, bytes], inputs: Iterable[Path] = ()) -> None:
    """Write every file, making folders as needed, or leave everything as it was.

    Each is first written beside its place, and only when all are complete do they take their names.
    A file that is one of `inputs`, by whatever path, is refused.
    """
    _refuse_overwriting(files, inputs)
    staged: dict[Path, Path] = {}
    new_folders: list[Path] = []
    path = None
    try:
        for number, (path, data) in enumerate(files.items()):
            if path.exists() and not path.is_file():
                path.write_bytes(data)  # a pipe or a device, which must not be renamed over
                continue
            final = Path(os.path.realpath(path))
            for folder in reversed([parent for parent in final.parents if not parent.exists()]):
                folder.mkdir(exist_ok=True)
                new_folders.append(folder)
            temporary = final.with_name(f".npuc-{os.getpid()}-{threading.get_ident()}-{number}")
            staged[temporary] = final
            temporary.write_bytes(data)
        with _interrupts_deferred():
            for temporary, path in staged.items():
                temporary.replace(path)
            new_folders.clear()
    except OSError as error:
        failure = JobError if error.errno in _DEVICE_FAULTS else InputError
        raise failure(f"cannot write {path}: {error.strerror}") from error
    finally:
        _remove(staged, new_folders)


def _refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    sources = [source for source in inputs if os.path.isfile(source)]
    for path in outputs:
        if os.path.isfile(path) and any(path.samefile(source) for source in sources):
            raise InputError(f"will not write {path}, as it is an input; choose another output")


def _remove(temporaries: Iterable[Path], folders: list[Path]) -> None:
    for temporary in temporaries:
        with suppress(OSError):
            temporary.unlink()
    for folder in reversed(folders):
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """Hold Ctrl-C and `kill` back, so that neither can leave a new model beside an old report."""
    if threading.current_thread() is not threading.main_thread():
        yield  # Python delivers signals to the main thread alone.
        return
    received: list[int] = []
    previous = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
