"""Builds generated C into firmware, runs it on the host or in QEMU, and plays its NPU.

    with Board(folder, [compilation]) as board:
        outputs = board.invoke(inputs)

Every call runs in a new arena full of noise, and fails if a byte outside it changes.
"""

import os
import re
import select
import shutil
import struct
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from npuc.emit.spelling import model_name
from npuc.outputs import write_files
from npuc.target.loading import parse_target
from npuc_ethosu.simulator import run_payload
from npuc_ethosu.simulator.driver import checked_steps
from npuc_ethosu.simulator.faults import CommandError
from npuc_ethosu.simulator.memory import Memory

STRICT = [
    *("-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"),
    *("-Wdouble-promotion", "-Wshadow", "-Wundef"),
]
FAST_MEMORY, NULL_DRIVER = 1, 2

_SOURCES = Path(__file__).with_name("board")
_QUIT, _RESET, _INVOKE, _SELF_TEST, _PROGRAM = range(5)
_HEADER_BYTES = 32
_WATCHDOG_JOBS = 2_000  # in one call, after which the NPU fails, and so ends an endless loop
_PATIENCE_SECONDS = 600
_TICKS_PER_INSTRUCTION = 0.64
_PACKAGES = "gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm"


class Platform(NamedTuple):
    compiler: list[str]
    linking: list[str]
    runner: list[str]


def _cortex_m55(cpu):
    return Platform(
        ["arm-none-eabi-gcc", f"-mcpu={cpu}", "-mfloat-abi=hard", "-mthumb", "-O2"],
        ["--specs=rdimon.specs", "-nostartfiles", f"-T{_SOURCES}/link.ld", f"{_SOURCES}/startup.c"],
        [
            *("qemu-system-arm", "-M", "mps3-an547", "-icount", "shift=5,sleep=off"),
            *("-display", "none", "-serial", "none", "-monitor", "none"),
            *("-semihosting-config", "enable=on,target=native", "-kernel"),
        ],
    )


HOST = Platform(["gcc", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"], [], [])
HELIUM = _cortex_m55("cortex-m55")
NO_HELIUM = _cortex_m55("cortex-m55+nomve")


def need(*tools):
    """Skip the calling test without these programs, unless this is CI."""
    for tool in tools:
        if not shutil.which(tool):
            stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            stop(f"needs {tool}: apt-get install {_PACKAGES if 'arm' in tool else tool}")


def run(*command, cwd=None):
    """The output of a program that must succeed."""
    need(command[0])
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, f"{command[0]} failed:\n{(done.stdout + done.stderr)[:4000]}"
    return done.stdout


def unpacked_target():
    """An Ethos-U55 whose regions take each input and output by itself."""
    npu = "{name: ethosu, accelerator: ethos-u55-128, pack_io: false}"
    text = f"extends: ethos-u55-128\nbackends: [{npu}, {{name: reference_cpu}}]"
    return parse_target(text, Path("unpacked.yaml"))


def write_c(folder, compilation, emit="c"):
    """Write a model's C as the command line does, and return the folder that holds it."""
    write_files({folder / path: data for path, data in compilation.files(emit).items()})
    return folder / "c"


def npu_that_skips(payload, index):
    """For `Board.npu`: an NPU that leaves one operation of a payload undone, in its cuts too."""

    def npu(given, regions):
        steps, internal_bytes = checked_steps(given, regions)
        memory = Memory(regions, internal_bytes)
        for number, step in enumerate(steps):
            words = slice(_HEADER_BYTES, _HEADER_BYTES + 4 * step.word)
            if number != index or given[words] != payload[words]:
                with suppress(CommandError):
                    step.run(memory)

    return npu


class Call(NamedTuple):
    """`jobs` has, for each NPU job, every base's offset from the arena and its size.

    Instructions and the stack are measured in QEMU alone.
    """

    status: int
    outputs: list[np.ndarray]
    instructions: int
    stack_bytes: int
    jobs: list[list[tuple[int, int]]]


class Board:
    """Firmware with these models linked in. An entry is a model's name and any signature suffix.

    `edit` may change each model's folder of C before it is built. `program` is C that defines
    `int program(void *arena)`, with the bring-up firmware at hand if it names it. `npu(payload,
    regions)` does the NPU's work, and a test may replace it. A model compiled with `stream_input`
    is invoked in rows, and its status is -1 unless it asks for each once and in order.
    """

    def __init__(self, folder, compilations, platform=HOST, flags=(), edit=None, program=""):
        need(platform.compiler[0], *platform.runner[:1])
        self._entries = {}
        self.npu = run_payload
        self._bases = 3 + max(len(each.in_one_arena.weight_bytes) for each in compilations)
        self._emit = "bringup" if "_bringup" in program else "c"
        self._program = "program" if program else "NULL"
        folders = [
            write_c(folder / str(i), each, self._emit) for i, each in enumerate(compilations)
        ]
        table = [self._describe(*pair) for pair in zip(folders, compilations, strict=True)]
        includes, rows = ("".join(part) for part in zip(*table, strict=True))
        (folder / "entries.c").write_text(
            f'#include <stdio.h>\n#include "camera.h"\n#include "client.h"\n{includes}{program}\n'
            f"const entry entries[] = {{\n{rows}}};\n"
        )
        for each in folders if edit else ():
            edit(each)
        sources = [path for each in folders for path in sorted(each.glob("*.c"))]
        sources += [path for each in folders for path in each.glob("bringup/*.c")]
        sources += ["entries.c", _SOURCES / "client.c", _SOURCES / "driver.c"]
        command = [*platform.compiler, *STRICT, *flags, f"-I{_SOURCES}", *platform.linking]
        run(*command, *sources, "-o", "firmware", cwd=folder)
        self._start(folder, [*platform.runner, "./firmware"])

    def _describe(self, folder, compilation):
        name, module = model_name(compilation.name), compilation.module
        text = (folder / f"{name}.h").read_text()
        suffixes = re.findall(rf"int {name}_invoke(\w*)\(void \*arena\)", text)
        positions = dict.fromkeys([0, *(signature.function for signature in module.signatures)])
        header, size = f"{name}.h", f"{name.upper()}_ARENA_BYTES"
        if self._emit == "bringup":
            header, size = f"bringup/{name}_bringup.h", f"{name.upper()}_BRINGUP_ARENA_BYTES"
        rows, includes = "", f'#include "{folder}/{header}"\n'
        for suffix, position in zip(suffixes, positions, strict=True):
            self._entries[name + suffix] = module.functions[position]
            calls = ", ".join(f"{name}_{call}{suffix}" for call in ("input", "output", "invoke"))
            if compilation.in_one_arena.feed and not suffix:
                includes += f"CAMERA({name}, {name.upper()})\n"
                calls = f"{name}_frame, {name}_output, {name}_from_camera"
            rows += f"{{{size}, {name}_reset, {calls}, {name}_self_test, {self._program}}},\n"
        return includes, rows

    def _start(self, folder, command):
        # Opened for both directions, so that nothing blocks if the firmware never opens its end.
        for name in ("requests", "replies"):
            os.mkfifo(folder / name)
        self._requests, self._replies = (
            os.open(folder / name, os.O_RDWR | os.O_NONBLOCK) for name in ("requests", "replies")
        )
        self._log = folder / "log"
        environment = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        os.close(self._requests)
        os.close(self._replies)

    def reset(self, entry=None):
        self._send_words(_RESET, self._index(entry))

    def invoke(self, inputs, entry=None, **options):
        """The outputs of a call that must succeed."""
        call = self.call(inputs, entry, **options)
        assert call.status == 0
        return call.outputs

    def self_test(self, entry=None, **options):
        return self._serve(_SELF_TEST, entry, [], [], **options).status

    def run_program(self, **options):
        """The result of `program`, and what it printed."""
        before = self._log.stat().st_size
        status = self._serve(_PROGRAM, None, [], [], **options).status
        return status, self._log.read_bytes()[before:].decode()

    def call(self, inputs, entry=None, **options):
        """Takes `shift` to misalign the arena, `driver` flags, and the `npu_status` to report."""
        results = list(self._entries.values())[self._index(entry)].results
        return self._serve(_INVOKE, entry, inputs, results, **options)

    def _index(self, entry):
        return list(self._entries).index(entry) if entry else 0

    def _serve(self, command, entry, inputs, results, shift=0, driver=0, npu_status=0):
        self._send_words(command, self._index(entry), shift, driver, len(inputs))
        for array in inputs:
            self._send_words(array.nbytes)
            self._send(array.tobytes())
        self._send_words(len(results), *(value.type.size_bytes for value in results))
        jobs = []
        while self._receive_words(1)[0]:
            jobs.append(self._play_npu(npu_status or int(len(jobs) >= _WATCHDOG_JOBS)))
        status, ticks, stack_bytes, strays, reserved = self._receive_words(5)
        assert not strays, f"{strays} bytes outside the arena changed"
        assert not reserved, "the driver was not released"
        outputs = [
            self._receive(value.type.size_bytes).view(value.dtype.numpy).reshape(value.shape)
            for value in results
        ]
        return Call(
            status, outputs, round(ticks % 2**32 / _TICKS_PER_INSTRUCTION), stack_bytes, jobs
        )

    def _play_npu(self, status):
        payload = self._receive(*self._receive_words(1)).tobytes()
        bases, regions = [], []
        for _ in range(*self._receive_words(1)):
            bases.append(self._receive_words(2))
            regions.append(self._receive(bases[-1][1]))
        self.npu(payload, regions[: self._bases])
        self._send(regions[1].tobytes() + regions[2].tobytes())
        self._send_words(status)
        return bases

    def _wait(self, readable=(), writable=()):
        for _ in range(10 * _PATIENCE_SECONDS):
            if any(select.select(readable, writable, [], 0.1)):
                return
            assert self._process.poll() is None, f"the firmware ended:\n{self._log.read_text()}"
        raise TimeoutError("the firmware does not answer")

    def _send(self, data):
        rest = memoryview(data)
        while rest:
            self._wait(writable=[self._requests])
            rest = rest[os.write(self._requests, rest) :]

    def _send_words(self, *words):
        self._send(struct.pack(f"<{len(words)}i", *words))

    def _receive(self, size):
        data = bytearray()
        while len(data) < size:
            self._wait(readable=[self._replies])
            data += os.read(self._replies, size - len(data))
        return np.frombuffer(data, np.uint8)

    def _receive_words(self, count):
        return struct.unpack(f"<{count}i", self._receive(4 * count))
