# The arena is in SRAM and the constants are in DRAM.
extends: ethos-u85-2048
memories:
  sram: {size: null}
memory_mode: shared-sram
