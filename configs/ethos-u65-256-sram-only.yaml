# The arena and the constants are both in SRAM.
extends: ethos-u65-256
memory_mode: sram-only
