"""All that imitates Arm's Vela compiler, so that its users can switch."""

from __future__ import annotations

from collections.abc import Sequence

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run `npuc-vela` in this process, and give its exit status.

    Errors and warnings go to standard error. As in Vela, `--help` and `--version` raise
    `SystemExit`.
    """
    from npuc_ethosu.vela.command import report_and_run

    return report_and_run(arguments)
