"""Lists npuc's public surface as text, and compares a release's listing with a later one.

To pin a release, run this file with that release installed:

    python tests/support/surface.py > tests/stored/<version>/surface.txt

A line is `kind name` or `kind name: facts`, with "; " between the facts.
"""

import dataclasses
import enum
import inspect
import re
import sys
import typing
from importlib import import_module
from pathlib import Path

import click

import npuc
from npuc import hookspecs, registry
from npuc.cli import app
from npuc.target import bundled_targets

STORED_MODEL = Path(__file__).parents[1] / "stored/0.1.0/model.tflite"
_OPERATORS = {"__call__", "__contains__", "__getitem__", "__iter__", "__len__", "__str__"}


def public_modules():
    """The modules in the manual's table, and the records of attributes."""
    manual = Path(npuc.__file__).parents[1] / "docs/python-api.md"
    cells = re.findall(r"^\| (`.*?) \|", manual.read_text().partition("What is public")[2], re.M)
    return [*re.findall(r"`(\S+)`", " ".join(cells)), "npuc.ir.attrs"]


def surface():
    """Facts by `kind name`, for the npuc that is installed."""
    listing = {}
    for module in map(import_module, public_modules()):
        listing |= module_surface(module)
    for name, hook in vars(hookspecs).items():
        if name.startswith("npuc_"):
            listing[f"hook {name}"] = list(inspect.signature(hook).parameters)
    listing |= {f"target {name}": [] for name in bundled_targets()}
    listing |= {f"emitter {name}": [] for name in registry.emitters()}
    for kind, owners in [("backend", registry.backends()), ("pass", registry.passes())]:
        for name, owner in owners.items():
            listing[f"{kind} {name}"] = _parameters(owner.options) if owner.options else []
    return listing | command_surface(app.npuc, "npuc") | _c_surface()


def module_surface(module):
    defined = [n for n, v in vars(module).items() if getattr(v, "__module__", 0) == module.__name__]
    listing = {}
    for name in getattr(module, "__all__", defined):
        item, path = getattr(module, name), f"{module.__name__}.{name}"
        if inspect.isclass(item):
            listing |= _class_surface(item, path)
        elif inspect.isfunction(item):
            listing[f"def {path}"] = _parameters(item)
        else:
            choices = typing.get_args(item) if typing.get_origin(item) is typing.Literal else ()
            listing[f"name {path}"] = list(choices)
    return listing


def _class_surface(cls, path):
    is_record = issubclass(cls, tuple) or dataclasses.is_dataclass(cls)
    # Nobody calls the constructor of an enum or a protocol, and each has a metaclass.
    built = is_record or (inspect.isfunction(cls.__init__) and type(cls) is type)
    listing = {f"{'record' if is_record else 'class'} {path}": _parameters(cls) if built else []}
    bases = [base.__name__ for base in cls.__mro__[1:-1] if not base.__name__.startswith("_")]
    if issubclass(cls, Exception):
        listing[f"bases {path}"] = [base for base in bases if base != "BaseException"]
    members = {}
    for base in reversed(cls.__mro__):
        if base.__module__.partition(".")[0] == cls.__module__.partition(".")[0]:
            members |= dict.fromkeys([*inspect.get_annotations(base), *_assigned(base)]) | dict(
                vars(base)
            )
    fields = inspect.signature(cls).parameters if is_record else ()
    values = []
    for name, member in members.items():
        if name in fields or (name.startswith("_") and name not in _OPERATORS):
            continue
        if isinstance(member, classmethod | staticmethod) or inspect.isfunction(member):
            listing[f"def {path}.{name}"] = _parameters(getattr(cls, name))
        elif not issubclass(cls, enum.Enum) or name not in cls.__members__:
            values.append(name)
    if issubclass(cls, enum.Enum):
        values += [f"{member.name}={member.value!r}" for member in cls]
    return listing | ({f"members {path}": values} if values else {})


def _assigned(cls):
    """The attributes that a class gives its instances when it makes them."""
    init = vars(cls).get("__init__")
    if not inspect.isfunction(init) or dataclasses.is_dataclass(cls):
        return []
    return re.findall(r"^\s*self\.(\w+)(?::.*)? = ", inspect.getsource(init), re.M)


def _parameters(function):
    """As in Python, but a keyword-only name ends in "!", and a positional-only one in "/"."""
    forms = ["{}/", "{}", "*{}", "{}!", "**{}"]
    return [
        forms[each.kind].format(each.name)
        + ("" if each.default is each.empty else f"={_shown(each.default)}")
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]


def _shown(default):
    """A record may gain fields and a function may move, so each is shown by its name alone."""
    if inspect.isroutine(default):
        return default.__name__
    if dataclasses.is_dataclass(default) or hasattr(default, "_fields"):
        return f"{type(default).__name__}(...)"
    return repr(default)


def command_surface(command, path):
    context = click.Context(command)
    arguments, listing = [], {}
    for each in command.get_params(context):
        if isinstance(each, click.Argument):
            arguments.append(each.name + "..." * (each.nargs < 0) + "=None" * (not each.required))
            continue
        facts = [*each.opts, *each.secondary_opts, "switch" if each.is_flag else "value"]
        facts += ["optional"] * (not each.required) + ["repeats"] * each.multiple
        facts += [f"choice {choice}" for choice in getattr(each.type, "choices", ())]
        if isinstance(each.default, str | int | float | tuple) and not each.is_flag:
            facts.append(f"default {each.default}")
        listing[f"flag {path} {max(each.opts, key=len)}"] = facts
    listing = {f"command {path}": arguments} | listing
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        listing |= command_surface(command.get_command(context, name), f"{path} {name}")
    return listing


def _c_surface():
    """The files, macros, error codes and declarations that firmware uses, for one model."""
    files = npuc.compile(STORED_MODEL, "ethos-u55-128").files(["tflite", "c", "tflm", "html"])
    listing = {f"file {name}": [] for name in sorted(files) if "/kernels/" not in name}
    text = "".join(data.decode() for name, data in files.items() if name.endswith((".h", ".c")))
    settings = re.findall(r"\bNPUC_\w+_(?:SECTION|USER_ARG)\b", text)
    listing["c settings"] = sorted(set(settings))
    for name, data in sorted(files.items()):
        if name.endswith(".h") and "/kernels/" not in name:
            code = re.sub(r"/\*.*?\*/|//[^\n]*", "", data.decode(), flags=re.S)
            macro = r"^#define (NPUC_(?:OK|ERROR_\w+) \d+|\w+(?:\(.*?\))?(?<!_H)(?= ))"
            listing[f"macros {name}"] = list(dict.fromkeys(re.findall(macro, code, re.M)))
            declaration = r'^(?!extern "C")(\w[^=;{\n]*?) *[=;{]'
            listing[f"declarations {name}"] = re.findall(declaration, code, re.M)
    return {key: facts for key, facts in listing.items() if facts or key.startswith("file")}


def format_listing(listing):
    return "".join(
        f"{key}: {'; '.join(facts)}\n" if facts else f"{key}\n" for key, facts in listing.items()
    )


def parse_listing(text):
    lines = (line.partition(": ") for line in text.splitlines())
    return {key: facts.split("; ") if facts else [] for key, _, facts in lines}


def breaks(released, current):
    """A line for each thing in `released` that a program can no longer use as it did."""
    found = []
    for key, facts in released.items():
        kind = key.split()[0]
        if key not in current:
            found.append(f"{key} is gone")
        elif kind in ("def", "class", "record", "command", "backend", "pass"):
            if not _accepts(facts, current[key], by_name=kind in ("backend", "pass")):
                found.append(f"{key} took ({', '.join(facts)}), now ({', '.join(current[key])})")
        else:
            found += [f"{key} lost {fact}" for fact in facts if fact not in current[key]]
    return found


def _accepts(old, new, by_name):
    """Whether every call that suited the parameters `old` means the same to `new`."""
    old, new = (
        [re.fullmatch(r"(\**)([\w.]+)([!/]?)(=.*)?", p).groups() for p in s] for s in (old, new)
    )
    now = {name: (at, stars, mark, default) for at, (stars, name, mark, default) in enumerate(new)}
    for at, (stars, name, mark, default) in enumerate(old):
        if name not in now:
            return False
        new_at, new_stars, new_mark, new_default = now.pop(name)
        moved = new_at != at and not (by_name or mark == "!" or stars == "**")
        changed = default is not None and new_default != default
        if moved or changed or new_stars != stars or new_mark not in (mark, ""):
            return False
    return all(stars or default for _, stars, _, default in now.values())


if __name__ == "__main__":
    sys.stdout.write(format_listing(surface()))
