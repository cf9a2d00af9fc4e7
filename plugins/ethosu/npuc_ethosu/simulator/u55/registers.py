"""The bits that each register of the U55 and U65 has."""

from __future__ import annotations

from npuc_ethosu.arch.u55.commands import Code
from npuc_ethosu.simulator.registers import reserved_bits

# The bits that are not reserved, by the end of a register's name. The first match counts.
_FIELDS = {
    ("PAD_TOP", "PAD_LEFT", "BLK_DEPTH_M1"): 0x7F,
    ("PAD_BOTTOM", "PAD_RIGHT"): 0xFF,
    ("BLK_WIDTH_M1", "IB_END", "IB_START", "AB_START"): 0x3F,
    ("BLK_HEIGHT_M1",): 0x1F,
    ("IFM_PRECISION",): 0xC34D,
    ("IFM2_PRECISION",): 0x4D,
    ("OFM_PRECISION",): 0xC147,
    ("SRC_REGION", "DST_REGION"): 0x707,
    ("REGION",): 0x7,
    ("KERNEL_STRIDE",): 0x27F,
    ("UPSCALE", "ACC_FORMAT", "BLOCKDEP"): 0x3,
    ("PARALLEL_MODE",): 0x1,
    ("ACTIVATION",): 0x701F,
    ("BROADCAST",): 0xC7,
    ("WEIGHT_LENGTH", "WEIGHT1_LENGTH"): (1 << 32) - 1,
    ("SCALE_LENGTH", "SCALE1_LENGTH"): (1 << 20) - 1,
    ("OFM_SCALE", "OPA_SCALE"): (1 << 38) - 1,
    ("OPB_SCALE",): 0xFFFF,
    # Vela's older core extends the sign of a negative stride through the reserved bits.
    ("STRIDE_X", "STRIDE_Y", "STRIDE_C"): (1 << 48) - 1,
}
RESERVED = reserved_bits(Code, _FIELDS)
