"""One pass on the whole model, before annotation, and one on each of the engine's regions."""

from __future__ import annotations

from npuc.backend import Context
from npuc.ir import DeviceRewriter, Function, Module, Op, Rewriter, rewrite
from npuc_matrix.support import relu_after


def skip_flatten(module: Module, options: None) -> bool:
    """A dense layer flattens its input anyway, so a reshape before it would only split a region."""

    def bypass(op: Op, rw: DeviceRewriter) -> None:
        if op.kind != "FULLY_CONNECTED" or op.attrs.keep_num_dims:
            return
        reshape = op.input(0).producer
        if reshape and reshape.kind == "RESHAPE" and rw.device_of(op).backend in (None, "matrix"):
            flat, shaped = reshape.output, reshape.input(0)
            if flat.type.quantization == shaped.type.quantization and not flat.type.open_axes:
                rw.set_input(op, 0, shaped)
                if not rw.is_used(flat):
                    rw.erase(reshape)

    return rewrite(module, bypass)


def fuse_relu(region: Function, context: Context) -> bool:
    """Every ReLU in a region came with a dense layer, whose clamp can do its work."""
    with Rewriter(region) as rw:
        for op in region.ops:
            if op.kind == "FULLY_CONNECTED" and (relu := relu_after(op)):
                attrs = op.attrs._replace(fused_activation_function="RELU")
                rw.replace([op, relu], [Op(op.kind, op.inputs, relu.outputs, attrs)])
    return rw.changed
