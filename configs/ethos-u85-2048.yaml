# Ethos-U85 with 2048 MACs.
extends: ethos-u85-256
backends:
  - {name: ethosu, accelerator: ethos-u85-2048}
  - {name: reference_cpu}
