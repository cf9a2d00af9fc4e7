"""What a kernel operation reads and writes, and how its output may overlap its inputs."""

from __future__ import annotations

from npuc_ethosu.simulator.accesses import Accesses, check_written, coincide
from npuc_ethosu.simulator.faults import unconfirmed
from npuc_ethosu.simulator.footprints import AddressSpace
from npuc_ethosu.simulator.maps import INTERNAL, FeatureMap, extent
from npuc_ethosu.simulator.operations import Window
from npuc_ethosu.simulator.u55.npu import TABLE_BYTES, Npu
from npuc_ethosu.simulator.u55.operations import Kernel
from npuc_ethosu.simulator.u55.shram import destroys_tables

INPUT_NAMES = ("the IFM", "IFM2")


def kernel_accesses(op: Kernel, npu: Npu, space: AddressSpace) -> Accesses:
    sources = {name: ifm.lattices() for name, ifm in zip(INPUT_NAMES, op.inputs, strict=False)}
    for core, (weights, scales) in enumerate(zip(op.weights, op.scales, strict=True)):
        suffix = " of the second core" if core else ""
        sources[f"the weight stream{suffix}"] = [weights]
        sources[f"the scale stream{suffix}"] = [scales]
    if op.activation.table:
        sources["the table"] = [op.activation.table]
    reads = {name: space.footprint(name, lattices) for name, lattices in sources.items()}
    ofm = space.footprint("the OFM", op.ofm.lattices())
    check_written("the OFM", op.ofm.region, ofm, op.ofm.size.elements * op.ofm.element.size_bytes)
    inputs = dict(zip(INPUT_NAMES, op.inputs, strict=False))
    for name, footprint in reads.items():
        if footprint.meets(ofm) and not (name in inputs and _in_place(op, inputs[name], space)):
            raise unconfirmed(f"the OFM overlaps {name} other than element for element")
    writes = {"the OFM": ofm}
    if destroys_tables(op, npu):
        banks = extent(INTERNAL, npu.table_address, TABLE_BYTES)
        writes["the SHRAM buffer"] = space.footprint("the SHRAM buffer", [banks])
    return Accesses(reads, writes)


def _in_place(op: Kernel, ifm: FeatureMap, space: AddressSpace) -> bool:
    """Whether each output element replaces the one input element that it depends on."""
    return not op.weights and op.window == Window() and coincide(ifm, op.ofm, space)
