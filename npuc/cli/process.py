"""The process's entry point. It imports little, so that it is in charge from the first moment."""

import gc
import os
import sys
import warnings
from types import TracebackType

from npuc.version import __version__

_BUG, _INTERRUPTED = 70, 130


def main() -> None:
    """Run the command line and exit, tuning the process as a library must not."""
    sys.excepthook = _report_uncaught
    warnings.formatwarning = lambda message, *_, **__: f"npuc: warning: {message}\n"
    # BLAS's threads cost more to start than a small compile. Only running a model gains by them.
    if not {"run", "verify"}.intersection(sys.argv[1:3]):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and graphs make many objects that all live on, so frequent collections find nothing.
    gc.set_threshold(1_000_000)

    from npuc.cli.app import execute

    status = execute()
    gc.freeze()
    sys.exit(status)


def _report_uncaught(
    kind: type[BaseException], error: BaseException, trace: TracebackType | None
) -> None:
    # Python wraps whatever is raised while it builds a class, Ctrl-C included.
    if any(isinstance(each, KeyboardInterrupt) for each in (error, error.__cause__)):
        print("npuc: error: interrupted", file=sys.stderr)
        sys.exit(_INTERRUPTED)
    sys.__excepthook__(kind, error, trace)
    print(
        f"npuc: internal error: this is a bug in npuc {__version__} or in a plugin. Please report"
        " it on the project's issue tracker, with the lines above, your command, the output of"
        " 'npuc plugins' and, if you can share it, the model",
        file=sys.stderr,
    )
    sys.exit(_BUG)
