# Ethos-U55 with 64 MACs.
extends: ethos-u55-128
backends:
  - {name: ethosu, accelerator: ethos-u55-64}
  - {name: reference_cpu}
