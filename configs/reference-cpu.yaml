# A microcontroller with no NPU. No cycles are estimated for it, so the speeds are nominal.
version: 1
clock: 200MHz
memories:
  sram: {bytes_per_cycle: 4}
  flash: {bytes_per_cycle: 1}
memory_mode: shared-sram
backends:
  - {name: reference_cpu}
pipeline: [bind-shapes, fold-constants, simplify, eliminate-dead-code, prune-channels]
