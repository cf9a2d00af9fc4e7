# The arena and the constants are both in SRAM.
extends: ethos-u85-128
memory_mode: sram-only
