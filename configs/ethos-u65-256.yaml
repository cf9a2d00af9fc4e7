# Ethos-U65 with 256 MACs. The figures are those of Vela's Ethos_U65_High_End, and the size of
# the cache that of its Dedicated_Sram_384KB.
version: 1
clock: 1GHz
memories:
  sram: {bytes_per_cycle: 16, read_latency: 32, write_latency: 32, burst_bytes: 32}
  dram: {bytes_per_cycle: 3.75, read_latency: 500, write_latency: 250, burst_bytes: 128}
memory_mode: dedicated-sram
default_cache_size: 384KiB
backends:
  - {name: ethosu, accelerator: ethos-u65-256}
  - {name: reference_cpu}
pipeline: [bind-shapes, fold-constants, simplify, eliminate-dead-code, prune-channels]
