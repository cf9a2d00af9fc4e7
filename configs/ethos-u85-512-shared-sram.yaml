# The arena is in SRAM and the constants are in DRAM.
extends: ethos-u85-512
memory_mode: shared-sram
