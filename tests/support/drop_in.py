"""Runs `npuc-vela`, or Vela itself, as a build script would."""

import contextlib
import csv
import io
from pathlib import Path

from ethosu.vela import vela as _vela

from npuc_ethosu.vela import main
from support.builder import Net
from support.children import in_child
from support.commands import Outcome

U55 = (
    "--config=Arm/vela.ini",
    "--accelerator-config=ethos-u55-128",
    "--system-config=Ethos_U55_High_End_Embedded",
    "--memory-mode=Shared_Sram",
)


def npuc_vela(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(argument) for argument in arguments])
    return Outcome(status, out.getvalue(), err.getvalue())


def _printing_vela(arguments):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert _vela.main(arguments) == 0
    return out.getvalue()


def real_vela(*arguments):
    """What Vela prints. Its files go to the folder `vela`."""
    return in_child(
        _printing_vela, [*map(str, arguments), f"--output-dir={Path('vela').resolve()}"]
    )


def summary(folder="output"):
    """The one row of the one summary in a folder."""
    (path,) = Path(folder).glob("*_summary_*.csv")
    with path.open(newline="") as file:
        (row,) = csv.DictReader(file)
    return row


def write_cnn(path="model.tflite"):
    """Its middle is wide, so cascades can save SRAM."""
    net = Net()
    y = net.conv(net.input((1, 24, 24, 3)), 32)
    y = net.conv(net.depthwise(y, stride=2), 8, 1)
    Path(path).write_bytes(net.tflite(net.dense(net.max_pool(y, 4), 10)))
    return path
