"""Refuses an option that takes one value and is given two, of which click would keep the last."""

from __future__ import annotations

from copy import copy

import click


def refuse_dropped_values(command: click.Command, context: click.Context, words: list[str]) -> None:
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
        values = list(dict.fromkeys(given.get(option.name or "", ())))
        if len(values) > 1:
            raise click.UsageError(
                f"{'/'.join(option.opts)} takes one value, but is given "
                f"{values[0]!r} and {values[1]!r}",
                context,
            )
