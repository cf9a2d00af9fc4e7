"""The operators that compute as TOSA does, which `npuc.ir.tosa` defines."""

from npuc_ethosu.lower.ops.tosa import elementwise, layers, mappings

LOWERINGS = (*layers.LOWERINGS, *mappings.LOWERINGS, *elementwise.LOWERINGS)
