# Ethos-U55 with 32 MACs.
extends: ethos-u55-128
backends:
  - {name: ethosu, accelerator: ethos-u55-32}
  - {name: reference_cpu}
