"""Reads the sections of one or more `vela.ini` files, with the place of every setting."""

from __future__ import annotations

import configparser
import re
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from npuc.errors import InputError
from npuc.target.importing import Setting, read_settings

_MOST_INHERITED = 32
_MOST_WARNINGS = 8


class Section(NamedTuple):
    """`name` lacks the kind's prefix. `settings` has inherited ones too, by key in lower case."""

    name: str
    where: str
    settings: dict[str, Setting]


class Ini:
    """Files read as one: a later file adds to the sections of an earlier one, key by key."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._label = " and ".join(map(str, paths))
        self._sections: dict[str, Section] = {}
        for path in paths:
            for section in _read(path):
                self._sections.setdefault(section.name, section).settings.update(section.settings)
        defaults = self._sections.pop(configparser.DEFAULTSECT, None)
        self._defaults = defaults.settings if defaults else {}

    @property
    def headings(self) -> list[str]:
        return list(self._sections)

    def section(self, kind: str, name: str | None, option: str, keys: Iterable[str]) -> Section:
        """The one that `option` names, which it need not if there is only one of the kind."""
        headings = {
            heading[len(kind) + 1 :]: heading
            for heading in self._sections
            if heading.lower().startswith(f"{kind.lower()}.")
        }
        if not headings:
            raise InputError(f"{self._label} has no [{kind}.<name>] section")
        if name is None and len(headings) > 1:
            raise InputError(f"{self._label}: choose a {kind} with {option}: {', '.join(headings)}")
        name = (name or next(iter(headings))).removeprefix(f"{kind}.")
        if name not in headings:
            name = Setting(name, option, self._label).choice(kind, headings)

        known = {key.lower(): key for key in (*keys, "inherit")}
        chain = [headings[name]]
        settings = self._settings(chain[0], known)
        while inherit := settings.pop("inherit", None):
            parent = inherit.text
            if parent not in self._sections:
                parent = inherit.choice("section", self._sections)
            if parent in chain:
                raise inherit.error(f"'inherit' goes round: {' -> '.join([*chain, parent])}")
            if len(chain) == _MOST_INHERITED:
                raise inherit.error(f"more than {_MOST_INHERITED} sections inherit from each other")
            chain.append(parent)
            settings = self._settings(parent, known) | settings
        return Section(name, self._sections[chain[0]].where, settings)

    def _settings(self, heading: str, known: dict[str, str]) -> dict[str, Setting]:
        own = self._sections[heading].settings
        unknown = [setting for key, setting in own.items() if key not in known]
        for setting in unknown[:_MOST_WARNINGS]:
            try:
                setting._replace(text=setting.key).choice("key", known.values())
            except InputError as error:
                warnings.warn(f"{error} (it is ignored, as by Vela)", stacklevel=1)
        if rest := unknown[_MOST_WARNINGS:]:
            warnings.warn(f"{rest[0].where}: and {len(rest)} more unknown keys", stacklevel=1)
        return {key: setting for key, setting in (self._defaults | own).items() if key in known}


def _read(path: Path) -> list[Section]:
    # To configparser an indented line continues a value, which no setting here has need of.
    # It also takes quadratic time over a long run of spaces.
    lines = [" ".join(line.split()) for line in read_settings(path).splitlines()]
    # [DEFAULT] is for the sections of every file, so here it is read as any other.
    parser = configparser.ConfigParser(
        interpolation=None, inline_comment_prefixes=(";", "#"), default_section=""
    )
    try:
        parser.read_file(lines)
    except configparser.DuplicateOptionError as error:
        raise InputError(f"{path}:{error.lineno}: duplicate key {error.option!r}") from error
    except configparser.DuplicateSectionError as error:
        raise InputError(f"{path}:{error.lineno}: a second {error.section!r}") from error
    except configparser.MissingSectionHeaderError as error:
        problem = f"{error.line[:60]!r} stands before any [section]"
        raise InputError(f"{path}:{error.lineno}: {problem}") from error
    except configparser.ParsingError as error:
        line = error.errors[0][0]
        problem = f"expected key=value or [section], not {lines[line - 1][:60]!r}"
        raise InputError(f"{path}:{line}: {problem}") from error

    numbers = _line_numbers(lines)

    def where(heading: str, key: str | None = None) -> str:
        return f"{path}:{numbers.get((heading, key)) or numbers.get((heading, None), 1)}"

    return [
        Section(
            heading,
            where(heading),
            {
                key: Setting(value.strip("\"'"), key, where(heading, key))
                for key, value in parser.items(heading)
            },
        )
        for heading in parser.sections()
    ]


def _line_numbers(lines: list[str]) -> dict[tuple[str, str | None], int]:
    """Where each section and each of its keys stands, which configparser does not keep."""
    numbers: dict[tuple[str, str | None], int] = {}
    section = ""
    for number, line in enumerate(lines, start=1):
        if header := re.match(r"\[([^]]+)\]", line):
            section = header[1]
        key = None if header else re.split("[=:]", line, maxsplit=1)[0].strip().lower()
        numbers.setdefault((section, key), number)
    return numbers
