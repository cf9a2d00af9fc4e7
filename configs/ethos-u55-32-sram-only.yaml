# The arena and the constants are both in SRAM.
extends: ethos-u55-32
memory_mode: sram-only
