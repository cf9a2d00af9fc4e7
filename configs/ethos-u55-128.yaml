# Ethos-U55 with 128 MACs. The figures are those of Vela's Ethos_U55_High_End_Embedded.
version: 1
clock: 500MHz
memories:
  sram: {bytes_per_cycle: 8, read_latency: 32, write_latency: 32, burst_bytes: 32}
  flash: {bytes_per_cycle: 1, read_latency: 64, write_latency: 0, burst_bytes: 128}
memory_mode: shared-sram
backends:
  - {name: ethosu, accelerator: ethos-u55-128}
  - {name: reference_cpu}
pipeline: [bind-shapes, fold-constants, simplify, eliminate-dead-code, prune-channels]
