"""Reads image files through Pillow, and sizes them as the user says."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from npuc.errors import InputError
from npuc.ir import Array, Shape

if TYPE_CHECKING:
    from PIL.Image import Image

Resize = Literal["stretch", "crop", "pad"]
Interpolation = Literal["bilinear", "nearest", "bicubic", "box", "lanczos"]

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".webp"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".pbm"),
)
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "TIFF", "PPM")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_RESIZED = {"stretch": "stretched", "crop": "scaled and centre-cropped", "pad": "scaled and padded"}


class SetupError(InputError):
    """The options are at fault and not one sample, so skipping that would not help."""


class Frame(NamedTuple):
    """The image that a model's input stands for."""

    height: int
    width: int
    channels: int
    is_planar: bool = False  # channels first, as in ONNX and PyTorch


def frame_of(shape: Shape) -> Frame | None:
    sizes = shape[1:] if len(shape) > 2 and shape[0] == 1 else shape
    if len(sizes) == 3 and sizes[2] in _MODES:
        return Frame(sizes[0], sizes[1], sizes[2])
    if len(sizes) == 3 and sizes[0] in _MODES:
        return Frame(sizes[1], sizes[2], sizes[0], is_planar=True)
    return Frame(sizes[0], sizes[1], 1) if len(sizes) == 2 and sizes[0] > 1 else None


def open_image(path: Path) -> Image:
    """Upright, and with eight bits to a channel."""
    try:
        from PIL import Image, ImageOps
    except ImportError as error:
        raise SetupError(
            "reading images needs the extra npuc[images]: pip install pillow"
        ) from error
    try:
        with Image.open(path, formats=_FORMATS) as stored:
            image = ImageOps.exif_transpose(stored)
    except (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or not an image"
        raise InputError(f"cannot read it: {cause}") from error
    if image.mode == "F":
        raise InputError("its pixels are floats, of no known range: save it as a .npy")
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow's conversions would clip
        return Image.fromarray(np.round(np.asarray(image) / 257).clip(0, 255).astype(np.uint8))
    # Pillow warns if a palette's transparency is dropped in one step.
    return image.convert("RGBA") if image.mode == "P" else image


def pixels(
    image: Image, shape: Shape, resize: Resize | None, interpolation: Interpolation, bgr: bool
) -> tuple[Array, str]:
    """Its height, width and channels as an input of that shape takes them, and what was done."""
    from PIL import Image, ImageOps

    frame = frame_of(shape) or _flattened(image, shape)
    image, size = image.convert(_MODES[frame.channels]), (frame.width, frame.height)
    done = "grey" if frame.channels == 1 else image.mode.replace("RGB", "BGR" if bgr else "RGB")
    if image.size != size:
        if resize is None:
            raise SetupError(
                f"it is {image.width}x{image.height} pixels, and the model takes "
                f"{frame.width}x{frame.height}: say how to --resize it, by stretch, crop or pad"
            )
        method = Image.Resampling[interpolation.upper()]
        if resize == "stretch":
            image = image.resize(size, method)
        else:
            image = (ImageOps.fit if resize == "crop" else ImageOps.pad)(image, size, method)
        done += f", {_RESIZED[resize]} to {frame.width}x{frame.height} ({interpolation})"
    array = np.asarray(image).reshape(frame[:3])
    if bgr and frame.channels > 1:
        array = array[..., [2, 1, 0, 3][: frame.channels]]
    return array, f"images as {done}"


def _flattened(image: Image, shape: Shape) -> Frame:
    """A dense network takes all the pixels in a row, so only the image can tell its sides."""
    channels, rest = divmod(math.prod(shape), image.width * image.height)
    if rest or channels not in (1, 3):
        raise InputError(f"its {image.width}x{image.height} pixels do not fill {list(shape)}")
    return Frame(image.height, image.width, channels)
