"""Names the files of `--dump-ir`, so that they sort in the order in which they were made."""

from __future__ import annotations

import re
from collections.abc import Callable

from npuc.ir import Module

_MOST_STAGE_LETTERS = 150  # leaves room in a file name for the numbers


class Dumper:
    """The host's dumps are `06-partition.ir`; a backend's after it are `06.001-npu-lowered.ir`.

    So the host's numbers do not depend on what backends dump.
    """

    def __init__(self, write: Callable[[str, str], None] | None) -> None:
        self._write = write
        self._count = 0
        self._backend_count = 0

    def module(self, stage: str, module: Module) -> None:
        if self._write:
            from npuc.ir.printer import format_module

            self._write(f"{self._count:02}-{stage}.ir", format_module(module))
            self._count += 1
            self._backend_count = 0

    def for_backend(self, backend: str) -> Callable[[str, Callable[[], str]], None] | None:
        """What the backend gets as `Context.dump`."""
        write = self._write
        if write is None:
            return None

        def dump(stage: str, text: Callable[[], str]) -> None:
            self._backend_count += 1
            name = re.sub(r"[^\w.-]+", "_", f"{backend}-{stage}", flags=re.ASCII)
            number = f"{self._count - 1:02}.{self._backend_count:03}"
            write(f"{number}-{name[:_MOST_STAGE_LETTERS]}.ir", text())

        return dump
