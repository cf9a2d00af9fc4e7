"""Sample settings files, and the ways in which editors save them."""

BOARD_YAML = """\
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
"""

BOARD_INI = """\
; A board with 400 MHz SRAM and slow flash
[System_Config.Base]
core_clock=200e6
axi0_port=Sram
axi1_port=OffChipFlash
Sram_clock_scale=1.0
Sram_burst_length=32
Sram_read_latency=16
Sram_write_latency=8
OffChipFlash_clock_scale=0.0625
OffChipFlash_burst_length=128
OffChipFlash_read_latency=64

[System_Config.Fast]
inherit=System_Config.Base
core_clock=400e6

[Memory_Mode.Shared]
const_mem_area=Axi1
arena_mem_area=Axi0
cache_mem_area=Axi0
arena_cache_size=131072
"""

# Each takes a file's text and the sign that starts a comment in it.
SAVED_AS = {
    "crlf": lambda text, _: text.replace("\n", "\r\n").encode(),
    "bom-crlf": lambda text, _: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text, _: text.replace("\n", "\r\n").encode("utf-16"),
    "ansi-comment": lambda text, sign: f"{sign} \xa9 \xb5C GmbH\n{text}".encode("cp1252"),
    "blank-lines": lambda text, _: ("\n" + text.replace("\n", "  \n\n")).encode(),
    "pasted": lambda text, _: text.replace(" ", "\xa0").encode(),
    "no-last-newline": lambda text, _: text.rstrip().encode(),
    "upper-case": lambda text, _: text.upper().encode(),
    "lower-case": lambda text, _: text.lower().encode(),
}
