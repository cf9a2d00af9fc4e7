"""The operators that compute as TOSA does, which `npuc.ir.tosa` defines."""

from npuc_ethosu.lower.ops.tosa import bilinear, elementwise, indexing, layers, mappings

LOWERINGS = (
    *layers.LOWERINGS,
    *bilinear.LOWERINGS,
    *mappings.LOWERINGS,
    *elementwise.LOWERINGS,
    *indexing.LOWERINGS,
)
