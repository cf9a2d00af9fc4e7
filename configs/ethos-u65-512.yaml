# Ethos-U65 with two cores of 256 MACs.
extends: ethos-u65-256
backends:
  - {name: ethosu, accelerator: ethos-u65-512}
  - {name: reference_cpu}
