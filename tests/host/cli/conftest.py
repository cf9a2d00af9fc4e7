import pytest

from support.builder import Net


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    """It holds model.tflite, a small CNN, and mixed.tflite, which ends on the CPU."""
    monkeypatch.chdir(tmp_path)
    net = Net()
    x = net.conv(net.conv(net.input((1, 24, 24, 4), name="image"), 32), 8, stride=2)
    net.save(tmp_path / "model.tflite", net.dense(x, 4))
    net = Net()
    x = net.l2_normalize(net.conv(net.input((1, 8, 8, 4)), 8), name="odd\x1b[31m\nname")
    net.save(tmp_path / "mixed.tflite", x)
