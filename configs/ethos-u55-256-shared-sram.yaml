# The arena is in SRAM and the constants are in flash, as without the suffix.
extends: ethos-u55-256
