# The arena and the constants are both in SRAM.
extends: ethos-u85-512
memories:
  sram: {size: null}
memory_mode: sram-only
