# The arena and the constants are both in SRAM.
extends: ethos-u55-64
memory_mode: sram-only
