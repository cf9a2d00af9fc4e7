"""`--emit tflm`: the model array, operator resolver and arena size for TFLite Micro firmware."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from npuc.compilation import Compilation

__all__ = ["emit"]


def emit(compilation: Compilation) -> dict[str, bytes]:
    # Late, since every compile imports this package for the arena size.
    import numpy as np

    from npuc.emit.advice import tflm_warning
    from npuc.emit.drivers import driver_settings
    from npuc.emit.spelling import model_name, render
    from npuc.emit.tflm.arena import arena_bytes, resource_count, unknown_kernels
    from npuc.emit.tflm.resolver import resolver
    from npuc.version import __version__

    name = model_name(compilation.name)
    files = "tflm.h", "tflm.c", "resolver.h"
    return render(
        __name__,
        {f"c/tflm/{name}_{file}": file for file in files},
        name=name,
        NAME=name.upper(),
        version=__version__,
        target=compilation.target.name,
        model=np.frombuffer(compilation.tflite, np.uint8),
        arena_bytes=arena_bytes(compilation),
        resource_count=resource_count(compilation.module),
        unknown_kernels=unknown_kernels(compilation.module),
        warning=tflm_warning(compilation),
        driver_settings=driver_settings(compilation),
        resolver=resolver(compilation.module),
    )
