"""Warns of an option that takes one value and is given two, of which click keeps the last.

It is no error, since build scripts override a default by giving the option again.
"""

from __future__ import annotations

from copy import copy

import click

from npuc.cli.terminal import complain


def warn_of_dropped_values(
    command: click.Command, context: click.Context, words: list[str]
) -> None:
    """`context` is the command's own, and `words` what follows its name."""
    params = [copy(param) for param in command.params]
    singles = [
        param
        for param in params
        if isinstance(param, click.Option) and not (param.multiple or param.is_flag or param.count)
    ]
    for option in singles:
        option.multiple = True
    parser = click.Command(command.name, params=params).make_parser(context)
    try:
        given = parser.parse_args(list(words))[0]
    except click.UsageError:
        return  # the command's own parser says so
    for option in singles:
        *earlier, last = given.get(option.name or "") or [None]
        if dropped := [value for value in dict.fromkeys(earlier) if value != last]:
            ignored = ", ".join(map(repr, dropped))
            flag = "/".join(option.opts)
            complain("warning", f"{flag} takes one value: using {last!r}, and not {ignored}")
