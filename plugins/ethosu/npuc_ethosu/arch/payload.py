"""The payload that Arm's driver is given: the NPU that it needs, and one command stream."""

import struct
from typing import NamedTuple

from npuc.errors import JobError
from npuc_ethosu.arch.words import StreamError

_MAGIC = b"COP1"
_CONFIG, _STREAM, _NOP = 1, 2, 5  # the driver's actions, in the low byte of a word
_CONFIG_RELEASE = 0x0010 << 16
_STREAM_LIMIT_BYTES = 1 << 24  # the hardware's; the header has room for four times as much


class _Generation(NamedTuple):
    """The driver compares only some bits of a config word with the hardware's."""

    name: str
    id_word: int  # with the version of the architecture in its top 12 bits
    compared_bits: int
    config_words: dict[str, int]


_GENERATIONS = (
    _Generation(
        "u55",
        0x10066001,  # version 1.0.6
        0xF80000FF,  # MACs, stream version, custom DMA and product, but not the size of SHRAM
        {  # log2(MACs) | SHRAM KiB << 8 | product << 28
            "ethos-u55-32": 0x1005,
            "ethos-u55-64": 0x1006,
            "ethos-u55-128": 0x1807,
            "ethos-u55-256": 0x3008,
            "ethos-u65-256": 0x10003008,
            "ethos-u65-512": 0x10006009,
        },
    ),
    _Generation(
        "u85",
        0x20007000,  # version 2.0.0
        0xF80007FF,  # as above, and the ports, but not the weight streams
        {  # log2 of MACs, SRAM ports << 8, other ports << 10, weight streams << 12; version 1 << 4
            "ethos-u85-128": 0x20000117,
            "ethos-u85-256": 0x20000118,
            "ethos-u85-512": 0x20001119,
            "ethos-u85-1024": 0x2000251A,
            "ethos-u85-2048": 0x2000261B,
        },
    ),
)
_GENERATION_OF = {name: entry for entry in _GENERATIONS for name in entry.config_words}


class Payload(NamedTuple):
    """`accelerator` is a name such as "ethos-u55-128"; `stream` is the command words."""

    accelerator: str
    stream: bytes

    @property
    def generation(self) -> str:
        """Which command set the stream has: "u55" is the U65's too."""
        return _GENERATION_OF[self.accelerator].name


def build_payload(accelerator: str, stream: bytes) -> bytes:
    """Wrap a command stream, which lands on a 16-byte boundary if the payload does."""
    if len(stream) >= _STREAM_LIMIT_BYTES:
        raise JobError(
            f"an Ethos-U command stream takes {len(stream)} bytes, and the NPU's limit is 16 MiB; "
            "use a smaller batch or sequence, or pin an operator in the middle to the CPU"
        )
    words = len(stream) // 4
    generation = _GENERATION_OF[accelerator]
    config = [_CONFIG | _CONFIG_RELEASE, generation.config_words[accelerator], generation.id_word]
    header = _STREAM | (words >> 16) << 8 | (words & 0xFFFF) << 16
    return struct.pack("<4s7I", _MAGIC, *config, _NOP, _NOP, _NOP, header) + stream


def parse_payload(payload: bytes) -> Payload:
    """Read a payload, refusing what the driver would refuse."""
    if payload[:4] == b"COP2":
        raise StreamError("the Ethos-U payload has the COP2 format, and only COP1 is supported")
    if payload[:4] != _MAGIC:
        raise StreamError("the Ethos-U payload does not start with COP1")
    if len(payload) % 4:
        raise StreamError("the Ethos-U payload is not a whole number of words")
    accelerators, streams = set(), []
    position = 4
    while position < len(payload):
        action, body = _action_at(payload, position)
        position += 4
        if action == _CONFIG:
            accelerators.add(_accelerator(*struct.unpack("<2I", body)))
        elif action == _STREAM:
            if position % 16:
                raise StreamError("the Ethos-U command stream is not aligned to 16 bytes")
            if len(body) >= _STREAM_LIMIT_BYTES:
                raise StreamError("the Ethos-U command stream is beyond the NPU's limit of 16 MiB")
            streams.append(body)
        position += len(body)
    if len(accelerators) != 1 or len(streams) != 1:
        raise StreamError(
            f"the Ethos-U payload names {len(accelerators)} accelerators and has "
            f"{len(streams)} command streams, where it needs one of each"
        )
    return Payload(accelerators.pop(), streams[0])


def _action_at(payload: bytes, position: int) -> tuple[int, bytes]:
    action, high, low = struct.unpack_from("<BBH", payload, position)
    words = {_CONFIG: 2, _STREAM: high << 16 | low, _NOP: 0}.get(action)
    if words is None:
        raise StreamError(f"the Ethos-U payload has the unknown action {action} at byte {position}")
    body = payload[position + 4 : position + 4 + 4 * words]
    if len(body) < 4 * words:
        raise StreamError("the Ethos-U payload is truncated")
    return action, body


def _accelerator(config: int, architecture: int) -> str:
    for name, generation in _GENERATION_OF.items():
        if not (generation.config_words[name] ^ config) & generation.compared_bits:
            needed, present = _version(architecture), _version(generation.id_word)
            if needed != present:
                raise StreamError(f"the Ethos-U payload needs architecture {needed}, not {present}")
            return name
    raise StreamError(f"the Ethos-U payload's configuration {config:#010x} is no known NPU's")


def _version(id_word: int) -> str:
    return f"{id_word >> 28}.{id_word >> 20 & 0xFF}"
