"""`Op.attrs` is `Any`, so the source reads its fields through `Op.attrs_as`, which mypy checks."""

import ast

import pytest

from support.commands import ROOT

# These serve every record alike.
GENERIC = ("_asdict", "_field_defaults")


def is_attrs(node):
    return isinstance(node, ast.Attribute) and node.attr == "attrs"


def untyped_reads(source):
    """The lines that read a field of some `.attrs`, or give it a name to read fields through."""
    lines, narrowed = set(), set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.If(test=ast.Call(func=ast.Name("isinstance"), args=[value, _])):
                if is_attrs(value):  # mypy knows the record in this branch
                    narrowed.update(range(node.lineno, node.body[-1].end_lineno + 1))
                continue
            case ast.Attribute(value=value, attr=field) if field not in GENERIC:
                read = [value]
            case ast.Assign(value=ast.Tuple(elts=values)):
                read = values
            case ast.Assign(value=value) | ast.NamedExpr(value=value) | ast.Subscript(value=value):
                read = [value]
            case _:
                continue
        lines |= {each.lineno for each in read if is_attrs(each)}
    return sorted(lines - narrowed)


@pytest.mark.parametrize("folder", ["npuc", "plugins"])
def test_the_source_reads_no_attribute_untyped(folder):
    paths = sorted((ROOT / folder).rglob("*.py"))
    found = [
        f"{path.relative_to(ROOT)}:{line}"
        for path in paths
        for line in untyped_reads(path.read_text())
    ]
    assert paths and found == []


@pytest.mark.parametrize(
    "source",
    [
        "op.attrs.axis",
        "op.attrs._replace(axis=0)",
        "op.attrs[0]",
        "a = op.attrs",
        "a, b = 1, op.attrs",
    ],
)
def test_an_untyped_read_is_found(source):
    assert untyped_reads(source) == [1]


@pytest.mark.parametrize(
    "source",
    [
        "op.attrs_as(PackOptions).axis",
        "Op(kind, (), (), op.attrs)",
        "op.attrs._asdict()",
        "if isinstance(op.attrs, PackOptions): op.attrs.axis",
    ],
)
def test_a_typed_read_and_a_whole_record_pass(source):
    assert untyped_reads(source) == []
