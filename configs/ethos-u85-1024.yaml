# Ethos-U85 with 1024 MACs.
extends: ethos-u85-256
backends:
  - {name: ethosu, accelerator: ethos-u85-1024}
  - {name: reference_cpu}
