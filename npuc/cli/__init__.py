"""The `npuc` command: a thin layer over the Python API.

Each command imports its work only when it runs, so that `--help` and completion are instant.
"""

from npuc.cli.process import main

__all__ = ["main"]
