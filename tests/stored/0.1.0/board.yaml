extends: ethos-u55-128
clock: 400MHz
memories:
  sram:  {size: 256KiB}
  flash: {size: 2MiB, bytes_per_cycle: 1}
backends:
  - {name: ethosu, accelerator: ethos-u55-128, pack_io: true}
  - {name: reference_cpu}
pipeline: [bind-shapes, fold-constants, eliminate-dead-code]
placement:
  - {op: SOFTMAX, backend: reference_cpu}
