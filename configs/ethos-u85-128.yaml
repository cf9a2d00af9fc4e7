# Ethos-U85 with 128 MACs.
extends: ethos-u85-256
backends:
  - {name: ethosu, accelerator: ethos-u85-128}
  - {name: reference_cpu}
