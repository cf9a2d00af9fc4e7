"""No command drops the value of an option that is given twice in silence."""

import click
import numpy as np
import pytest

import npuc
from npuc.cli.app import npuc as group
from support import commands
from support.builder import Net

SINGLES = [
    (name, option.opts[-1])
    for name, command in group.commands.items()
    for option in command.params
    if isinstance(option, click.Option) and not option.multiple and not option.is_flag
]


@pytest.mark.parametrize(("command", "flag"), SINGLES)
def test_an_option_of_one_value_warns_of_two(command, flag):
    err = commands.npuc(command, flag, "1", f"{flag}=2").err
    assert f"{flag} takes one value: using '2', and not '1'" in err


def test_a_later_value_overrides_an_earlier_one(files, tmp_path):
    result = commands.npuc("compile", "m.tflite", "-t", "reference-cpu", "-o", "old", "-o", "new")
    assert result.status == 0 and "warning: -o" in result.err
    assert (tmp_path / "new/m_npuc.tflite").exists() and not (tmp_path / "old").exists()


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    net = Net()
    path = net.save(tmp_path / "m.tflite", net.binary("SUB", net.input((1, 4)), net.input((1, 4))))
    (tmp_path / "c.tflite").write_bytes(npuc.compile(path, "ethos-u55-128").tflite)
    a, b = np.int8([[9, 8, 7, 6]]), np.int8([[1, 2, 3, 4]])
    np.save("a.npy", a)
    np.save("b.npy", b)
    np.save("wide.npy", np.zeros((1, 5), np.int8))
    np.savez("swapped.npz", b, a)


def inputs(names):
    return [word for name in names.split() for word in ("-i", name)]


def test_files_fill_the_inputs_call_after_call(files):
    given = inputs("a.npy b.npy swapped.npz")
    assert commands.npuc("run", "c.tflite", *given, "-o", "y.npy", "-o", "y.npy").status == 0
    a, b = np.load("a.npy"), np.load("b.npy")
    expected = [npuc.run("m.tflite", call)[0].tolist() for call in ([a, b], [b, a])]
    assert np.load("y.npy").tolist() == expected != expected[::-1]
    assert "Identical on 2 inputs" in commands.npuc("verify", "m.tflite", "c.tflite", *given).out


@pytest.mark.parametrize("command", [["run", "m.tflite"], ["verify", "m.tflite", "c.tflite"]])
@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("missing.npy swapped.npz", "cannot read missing.npy"),
        ("a.npy swapped.npz", "after a.npy, no array is given for input_1"),
        ("a.npy wide.npy swapped.npz", "a.npy wide.npy: expected input_1"),
    ],
)
def test_every_file_is_checked(files, command, names, message):
    status, _, err = commands.npuc(*command, *inputs(names))
    assert status == 2 and message in err
