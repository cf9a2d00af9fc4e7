# An Ethos-U55 with the matrix engine beside it, which gets the first pick of operators.
extends: ethos-u55-128
memories:
  local: {size: 16KiB, bytes_per_cycle: 16}
backends:
  - {name: matrix, macs: 64}
  - {name: ethosu, accelerator: ethos-u55-128}
  - {name: reference_cpu}
