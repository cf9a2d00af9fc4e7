# The arena and the constants are both in SRAM.
extends: ethos-u85-1024
memories:
  sram: {size: null}
memory_mode: sram-only
