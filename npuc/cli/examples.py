"""The examples in the commands' help that name bundled targets."""


def _examples(*lines: str) -> str:
    """`\\b` stops click from wrapping the paragraph."""
    return "\n  ".join(["\b\nExamples:", *lines])


COMPILE = _examples(
    "npuc compile model.tflite -t ethos-u55-128 -o build",
    "npuc compile model.tflite -t ethos-u55-128 --sram 256KiB --require-npu",
    "npuc compile model.tflite -t board.yaml --optimize size --emit tflite,html",
)
INSPECT = _examples(
    "npuc inspect model.tflite",
    "npuc inspect model.tflite -t ethos-u55-128",
    "npuc inspect build/model_npuc.tflite --listing",
    "npuc inspect build/model_npuc.tflite -t ethos-u55-128 --json",
)
SWEEP = _examples(
    "npuc sweep model.tflite --deadline 5",
    "npuc sweep model.tflite -t ethos-u55-64,ethos-u55-128 --sram 48KiB,64KiB,80KiB",
)
BRINGUP = _examples("npuc compile model.tflite -t ethos-u55-128 -o build --emit bringup")
TARGETS = _examples(
    "npuc targets",
    "npuc targets board.yaml",
    "npuc targets --schema > target.schema.json",
    "npuc targets ethos-u55-256 --vela-ini vela.ini --system-config Fast > board.yaml",
)
