"""Limits on what npuc accepts. All are far above any microcontroller model: see docs/limits.md."""

MODEL_BYTES = 512 * 2**20
TENSOR_BYTES = 256 * 2**20
ARENA_BYTES = TENSOR_BYTES  # an accelerator's scratch is one tensor that spans the arena
RANK = 8
WINDOW = 2**15 - 1  # the runtimes hold window sizes, strides and dilations in 16 bits
OPERATORS = 200_000
TENSORS = 1_000_000
SUBGRAPHS = 4096
NESTING = 32
WHILE_ITERATIONS = 100_000
YAML_NODES = 100_000
RUN_ELEMENTS = 2**25
