# The arena and the constants are in DRAM and SRAM is a cache, as without the suffix.
extends: ethos-u85-512
