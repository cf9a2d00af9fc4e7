# Ethos-U85 with 512 MACs.
extends: ethos-u85-256
backends:
  - {name: ethosu, accelerator: ethos-u85-512}
  - {name: reference_cpu}
