# Ethos-U55 with 256 MACs.
extends: ethos-u55-128
backends:
  - {name: ethosu, accelerator: ethos-u55-256}
  - {name: reference_cpu}
