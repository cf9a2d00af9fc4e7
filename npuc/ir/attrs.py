"""Frozen operator attributes.

Records and fields are named as in the TFLite schema. Enums are the schema's names as strings
("SAME", "RELU6", "INT32") and vectors are tuples.
"""

from typing import NamedTuple

from npuc.ir.graph import Function


class Conv2DOptions(NamedTuple):
    padding: str = "SAME"
    stride_h: int = 1
    stride_w: int = 1
    dilation_h_factor: int = 1
    dilation_w_factor: int = 1
    fused_activation_function: str = "NONE"
    quantized_bias_type: str = "FLOAT32"


class DepthwiseConv2DOptions(NamedTuple):
    padding: str = "SAME"
    stride_h: int = 1
    stride_w: int = 1
    dilation_h_factor: int = 1
    dilation_w_factor: int = 1
    fused_activation_function: str = "NONE"
    depth_multiplier: int = 1


class TransposeConvOptions(NamedTuple):
    padding: str = "SAME"
    stride_h: int = 1
    stride_w: int = 1
    fused_activation_function: str = "NONE"
    quantized_bias_type: str = "FLOAT32"


class Conv3DOptions(NamedTuple):
    """Of CONV_3D and CONV_3D_TRANSPOSE."""

    padding: str = "SAME"
    stride_d: int = 1
    stride_h: int = 1
    stride_w: int = 1
    dilation_d_factor: int = 1
    dilation_h_factor: int = 1
    dilation_w_factor: int = 1
    fused_activation_function: str = "NONE"


class Pool2DOptions(NamedTuple):
    padding: str = "VALID"
    stride_h: int = 1
    stride_w: int = 1
    filter_height: int = 1
    filter_width: int = 1
    fused_activation_function: str = "NONE"


class FullyConnectedOptions(NamedTuple):
    fused_activation_function: str = "NONE"
    keep_num_dims: bool = False
    weights_format: str = "DEFAULT"
    asymmetric_quantize_inputs: bool = False
    quantized_bias_type: str = "FLOAT32"


class BatchMatMulOptions(NamedTuple):
    adj_x: bool = False
    adj_y: bool = False
    asymmetric_quantize_inputs: bool = False


class SVDFOptions(NamedTuple):
    rank: int = 1
    fused_activation_function: str = "NONE"
    asymmetric_quantize_inputs: bool = False


class UnidirectionalSequenceLSTMOptions(NamedTuple):
    fused_activation_function: str = "TANH"
    cell_clip: float = 0.0
    proj_clip: float = 0.0
    time_major: bool = False
    asymmetric_quantize_inputs: bool = False
    diagonal_recurrent_tensors: bool = False


class AddOptions(NamedTuple):
    """Of ADD and SUB."""

    fused_activation_function: str = "NONE"
    pot_scale_int16: bool = False


class ActivationOptions(NamedTuple):
    """Of MUL, DIV and L2_NORMALIZATION."""

    fused_activation_function: str = "NONE"


class SoftmaxOptions(NamedTuple):
    beta: float = 1.0


class LeakyReluOptions(NamedTuple):
    alpha: float = 0.2


class GeluOptions(NamedTuple):
    approximate: bool = False


class LocalResponseNormalizationOptions(NamedTuple):
    radius: int = 5
    bias: float = 1.0
    alpha: float = 1.0
    beta: float = 0.5


class CastOptions(NamedTuple):
    """Converters leave these unset: the tensors' own types count."""

    in_data_type: str = "FLOAT32"
    out_data_type: str = "FLOAT32"


class ReducerOptions(NamedTuple):
    keep_dims: bool = False


class ArgMaxOptions(NamedTuple):
    """Of ARG_MAX and ARG_MIN."""

    output_type: str = "INT32"


class CumsumOptions(NamedTuple):
    exclusive: bool = False
    reverse: bool = False


class ConcatenationOptions(NamedTuple):
    axis: int = 0
    fused_activation_function: str = "NONE"


class SplitOptions(NamedTuple):
    """Of SPLIT and SPLIT_V."""

    num_splits: int = 1


class PackOptions(NamedTuple):
    values_count: int = 1
    axis: int = 0


class UnpackOptions(NamedTuple):
    num: int = 1
    axis: int = 0


class ReshapeOptions(NamedTuple):
    new_shape: tuple[int, ...] = ()


class SqueezeOptions(NamedTuple):
    squeeze_dims: tuple[int, ...] = ()


class StridedSliceOptions(NamedTuple):
    begin_mask: int = 0
    end_mask: int = 0
    ellipsis_mask: int = 0
    new_axis_mask: int = 0
    shrink_axis_mask: int = 0
    offset: bool = False


class GatherOptions(NamedTuple):
    axis: int = 0
    batch_dims: int = 0


class OneHotOptions(NamedTuple):
    axis: int = -1


class SparseToDenseOptions(NamedTuple):
    validate_indices: bool = False


class ReverseSequenceOptions(NamedTuple):
    seq_dim: int = 1
    batch_dim: int = 0


class MirrorPadOptions(NamedTuple):
    mode: str = "REFLECT"


class ResizeOptions(NamedTuple):
    """Of RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR."""

    align_corners: bool = False
    half_pixel_centers: bool = False


class BlockOptions(NamedTuple):
    """Of SPACE_TO_DEPTH and DEPTH_TO_SPACE."""

    block_size: int = 2


class ShapeOptions(NamedTuple):
    out_type: str = "INT32"


class IfOptions(NamedTuple):
    then_subgraph_index: int
    else_subgraph_index: int


class WhileOptions(NamedTuple):
    cond_subgraph_index: int
    body_subgraph_index: int


class CallOnceOptions(NamedTuple):
    init_subgraph_index: int


class VarHandleOptions(NamedTuple):
    container: str = ""
    shared_name: str = ""


class CustomOptions(NamedTuple):
    """Of every `CUSTOM:<code>` operator."""

    options: bytes = b""


class OpaqueOptions(NamedTuple):
    """Of a builtin that npuc only carries through: `stored` means something to the writer alone."""

    stored: tuple[tuple[str, int, bytes], ...] = ()
    options: bytes = b""


class RegionOptions(NamedTuple):
    """Of REGION, which calls one of `Module.regions`."""

    function: Function


class PackIoOptions(NamedTuple):
    """Of PACK_IO and UNPACK_IO: the byte offset of each member in the packed buffer."""

    offsets: tuple[int, ...]
