# The arena and the constants are both in SRAM.
extends: ethos-u85-1024
memory_mode: sram-only
