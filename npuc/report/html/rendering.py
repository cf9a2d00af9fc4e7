"""The templates, in which every value is escaped, so that a user's names stay text."""

from __future__ import annotations

from typing import Any

import jinja2

from npuc import wording


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("npuc.report.html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_tidy,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        count=wording.count,
        duration=wording.duration,
        exact_size=wording.exact_size,
        frequency=wording.frequency,
        grouped="{:,}".format,
        signed="{:+,}".format,
        memory_title=wording.memory_title,
        operator_number=wording.operator_number,
        percent="{:.1%}".format,
        rounded_size=wording.rounded_size,
        tally=wording.tally,
        target_title=wording.target_title,
    )
    return environment.get_template(template).render(values)


def _tidy(value: Any) -> Any:
    """Coordinates need few digits, and XML cannot hold control characters even when escaped."""
    if isinstance(value, float):
        return round(value, 2)
    if type(value) is str:
        return "\n".join(map(wording.printable, value.split("\n")))
    return value
