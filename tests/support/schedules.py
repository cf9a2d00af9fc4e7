"""Compiles a model, proves it exact, and shows the commands that it became."""

import npuc
from npuc.tflite import read_model


def scheduled(module, target="ethos-u55-128", **options):
    compilation = npuc.compile(module, target, **options)
    verification = npuc.verify(module, read_model(compilation.tflite, "compiled"), samples=2)
    assert verification, str(verification)
    return compilation


def commands(compilation, operation=None):
    """The fields of each command, or of each with that operation."""
    found = [c.fields for region in compilation.regions for c in region.artifact.commands()]
    return [fields for fields in found if operation in (None, fields["operation"])]


def cycles(compilation):
    return sum(region.artifact.cycles for region in compilation.regions)


def sram(compilation):
    return compilation.sizes["sram"]
