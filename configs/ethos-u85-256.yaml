# Ethos-U85 with 256 MACs. The figures are those of Vela's Ethos_U85_SYS_DRAM_Mid, and the size of
# the cache that of its Dedicated_Sram_384KB.
version: 1
clock: 1GHz
memories:
  sram:
    bytes_per_cycle: 32
    read_latency: 32
    write_latency: 32
    burst_bytes: 64
    max_reads: 16
    max_writes: 16
  dram:
    bytes_per_cycle: 12
    read_latency: 500
    write_latency: 250
    burst_bytes: 128
    max_reads: 64
    max_writes: 32
memory_mode: dedicated-sram
default_cache_size: 384KiB
backends:
  - {name: ethosu, accelerator: ethos-u85-256}
  - {name: reference_cpu}
pipeline: [bind-shapes, fold-constants, simplify, eliminate-dead-code, prune-channels]
