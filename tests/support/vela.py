"""Arm's compiler, whose output is the evidence for how the hardware behaves."""

import tempfile
from pathlib import Path

from ethosu.vela import vela as _vela

from support.children import in_child
from support.oracles import Refused

ACCELERATORS = (
    *(f"ethos-u55-{macs}" for macs in (32, 64, 128, 256)),
    *(f"ethos-u65-{macs}" for macs in (256, 512)),
)
U85_ACCELERATORS = tuple(f"ethos-u85-{macs}" for macs in (128, 256, 512, 1024, 2048))


def system_of(accelerator):
    """A system and a memory mode. The U85's differ by size, so that each kind is seen."""
    if "u55" in accelerator:
        return "Ethos_U55_High_End_Embedded", "Shared_Sram"
    if "u65" in accelerator:
        return "Ethos_U65_High_End", "Dedicated_Sram"
    if accelerator in U85_ACCELERATORS[3:]:
        return "Ethos_U85_SYS_DRAM_Mid", "Dedicated_Sram_384KB"
    return "Ethos_U85_SYS_Flash_High", "Sram_Only" if "512" in accelerator else "Shared_Sram"


def vela(model, accelerator="ethos-u55-128", optimise="Performance", options=(), suffix=".tflite"):
    """The bytes of a model, compiled. Raises `Refused` if Vela fails on it."""
    system, memory_mode = system_of(accelerator)
    with tempfile.TemporaryDirectory() as folder:
        source, compiled = Path(folder, f"model{suffix}"), Path(folder, "model_vela.tflite")
        source.write_bytes(model)
        arguments = [
            str(source),
            "--config=Arm/vela.ini",
            f"--accelerator-config={accelerator}",
            f"--system-config={system}",
            f"--memory-mode={memory_mode}",
            f"--optimise={optimise}",
            f"--output-dir={folder}",
            *options,
        ]
        try:
            status = in_child(_vela.main, arguments)
        except RuntimeError as error:
            raise Refused(str(error)) from None
        if status:
            raise Refused(f"Vela exited with {status}")
        return compiled.read_bytes()
