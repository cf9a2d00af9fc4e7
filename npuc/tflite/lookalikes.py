"""Names the files that get mistaken for a .tflite, and says what to do about each."""

from __future__ import annotations

import codecs
import re

_HEAD_BYTES = 4096
_CONVERT = "convert the model with TFLiteConverter, quantized to int8"

_LOOKALIKES = (
    (rb"\Z", "is empty: download or convert the model again"),
    (
        rb"(\xef\xbb\xbf)?version https://git-lfs",
        "is a Git LFS pointer, not the model: run `git lfs pull` to fetch it",
    ),
    (
        rb"(?i)(\xef\xbb\xbf)?\s*(<.*)?<(!doctype html|html|head|body)",
        "is an HTML page, not a model: download the raw file rather than the page that shows it",
    ),
    (
        # MediaPipe pads the front of a .task, to align the models inside it.
        rb"\0*PK(\x03\x04|\x05\x06)",
        "is a zip archive, as .keras and .task files are: unzip a .task for the .tflite inside; "
        f"for a .keras, {_CONVERT}",
    ),
    (
        # A protocol buffer that starts with an IR version; a TensorFlow SavedModel's 1 is too low.
        rb"\x08[\x03-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]",
        "is an ONNX model, where only a .tflite will do: compile it with `npuc compile` first",
    ),
    (rb".{4}ORTM", "is an ONNX Runtime model: give the .onnx that it was converted from"),
    (
        rb".{4}ET\d\d",
        "is an ExecuTorch program, which is compiled already: give the .tosa that "
        "its export makes, or call use_npuc before the export, as docs/tosa.md shows",
    ),
    (rb"\x89HDF", f"is a Keras HDF5 file: {_CONVERT}"),
    (rb"\x08\x01\x12", f"is a TensorFlow SavedModel: {_CONVERT}"),
    (rb"\x1f\x8b", "is a gzip archive: unpack it, and give the .tflite inside"),
    (rb".{257}ustar", "is a tar archive: unpack it, and give the .tflite inside"),
    (
        rb"(?i).*0x54,\s*0x46,\s*0x4c,\s*0x33",
        "is a model written as a C array: give the .tflite that it was made from",
    ),
    (rb".{1,7}\Z", "is truncated: download or convert the model again"),
    (rb"\0{8}", "starts with zeros, as an unfinished download does: download the model again"),
    (
        rb"(\xef\xbb\xbf)?[\t\r\n -~]+\Z",
        "is text, not a TFLite model: read it, as it may say why a download failed",
    ),
)


def describe_lookalike(data: bytes) -> str:
    """What to say of a file that does not start as a .tflite does, after its name."""
    unknown = f"is not a TFLite model, as it lacks the TFL3 identifier: {_CONVERT}"
    return known_lookalike(data) or unknown


def known_lookalike(data: bytes) -> str | None:
    """The same, but None for a file of no kind that is known here."""
    head = data[:_HEAD_BYTES]
    if head.startswith(codecs.BOM_UTF16_LE):  # as PowerShell's `>` saves anything
        head = head.decode("utf-16", errors="replace").encode("ascii", errors="replace")
        if b"TFL3" in head:
            return "is a model that was saved as UTF-16 text: download it again, without `>`"
    for pattern, description in _LOOKALIKES:
        if re.match(pattern, head, re.DOTALL):
            return description
    return None
