# The arena and the constants are both in SRAM.
extends: ethos-u85-2048
memory_mode: sram-only
