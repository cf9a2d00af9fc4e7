"""Exports PyTorch models through the real ExecuTorch, with npuc in Vela's place.

Each .pte's stream is run in the simulator as ExecuTorch's runtime would lay it out, and compared
with the TOSA reference model. With `--save`, the .tosa files beside this one are written again.
"""

import struct
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from executorch.backends.arm.ethosu import EthosUCompileSpec, EthosUPartitioner
from executorch.backends.arm.quantizer import EthosUQuantizer, get_symmetric_quantization_config
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from networks import GatedTcn, Transformer, UNet
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from tosa_reference_model import run as reference

from npuc.errors import JobError
from npuc_ethosu.executorch import use_npuc
from npuc_ethosu.simulator import run_payload

# ExecuTorch gives a U55 no matrix product of two activations, and no bilinear resize.
EXPORTS = {
    "gated_tcn": (GatedTcn, "ethos-u55-128", 40 * 1024),
    "unet": (UNet, "ethos-u85-256", 128 * 1024),
    "transformer": (Transformer, "ethos-u85-256", 32 * 1024),
}


def quantized(network, spec):
    torch.manual_seed(0)
    model, example = network().eval(), (torch.randn(network.shape),)
    quantizer = EthosUQuantizer(spec)
    quantizer.set_global(get_symmetric_quantization_config())
    prepared = prepare_pt2e(
        torch.export.export(model, example).module(check_guards=False), quantizer
    )
    for _ in range(4):
        prepared(torch.randn(network.shape))
    return torch.export.export(convert_pt2e(prepared), example)


def lowered(program, spec):
    config = EdgeCompileConfig(_check_ir_validity=False)
    edge = to_edge_transform_and_lower(
        program, partitioner=[EthosUPartitioner(spec)], compile_config=config
    )
    return bytes(edge.to_executorch().buffer)


def blocks(pte):
    """The named blocks of the one stream in a program. Each has a header of 32 bytes."""
    assert pte.count(b"vela_bin_stream") == 1, "the model is not one delegate"
    found, at = {}, pte.index(b"vela_bin_stream")
    while "vela_end_stream" not in found:
        name, size = struct.unpack_from("<16sI", pte, at)
        found[name.rstrip(b"\0").decode()] = pte[at + 32 : at + 32 + size]
        at += 32 + size + -size % 16
    return found


def only_tensor(block, scratch):
    """The int8 input or output that a block describes, where it lies in the scratch."""
    count, *shape, element_bytes, offset, region = struct.unpack("<10i", block)
    assert (count, element_bytes, region) == (1, 1, 1)
    return scratch[offset : offset + np.prod(shape)].view(np.int8)


def check(stream, tosa, shape):
    """Gives the size of the scratch."""
    rng, (size,) = np.random.default_rng(0), struct.unpack("<I", stream["scratch_size"])
    for _ in range(3):
        scratch, x = (
            rng.integers(256, size=size, dtype=np.uint8),
            rng.integers(-128, 128, shape, np.int8),
        )
        only_tensor(stream["inputs"], scratch)[:] = x.ravel()
        run_payload(stream["cmd_data"], [np.frombuffer(stream["weight_data"], np.uint8), scratch])
        (expected,), _ = reference(tosa, [x])
        assert np.ptp(expected.astype(int)) > 0
        np.testing.assert_array_equal(only_tensor(stream["outputs"], scratch), expected.ravel())
    return size


def export(name, folder):
    network, accelerator, budget = EXPORTS[name]
    spec = EthosUCompileSpec(accelerator, memory_mode="Shared_Sram")
    spec.dump_intermediate_artifacts_to(folder)
    use_npuc(sram=budget)
    pte = lowered(quantized(network, spec), spec)
    tosa = Path(folder, "out.tosa").read_bytes()
    size = check(blocks(pte), tosa, network.shape)
    assert size <= budget
    print(f"{name} on {accelerator} equals the reference model, in {size:,} of {budget:,} bytes")
    return tosa


def check_refusal():
    spec = EthosUCompileSpec("ethos-u55-128", memory_mode="Shared_Sram")
    use_npuc(sram="1KiB")
    try:
        lowered(quantized(GatedTcn, spec), spec)
    except JobError as error:
        print(f"A budget that is too small stops the export: {error}")
    else:
        sys.exit("a budget of 1 KiB was not refused")


if __name__ == "__main__":
    for name in EXPORTS:
        with tempfile.TemporaryDirectory() as folder:
            tosa = export(name, folder)
        if "--save" in sys.argv:
            Path(__file__).with_name(f"{name}.tosa").write_bytes(tosa)
    check_refusal()
