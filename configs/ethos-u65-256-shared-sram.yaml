# The arena is in SRAM and the constants are in DRAM.
extends: ethos-u65-256
memory_mode: shared-sram
