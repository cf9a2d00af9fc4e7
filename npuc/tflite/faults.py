"""Why a file is refused. Each message is a clause, to which the reader adds the file's name."""

RECURSION = "its subgraphs call each other in a circle, and recursion is not allowed"


class DamagedError(Exception):
    """The file breaks the format, or contradicts itself."""

    state = "damaged"


class TruncatedError(DamagedError):
    """The file refers to bytes past its end."""

    state = "truncated or damaged"


class UnsupportedError(Exception):
    """The file may be sound, but is past a limit or uses what no microcontroller runtime has."""
