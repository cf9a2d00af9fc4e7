"""`npuc evaluate`, on data as people keep it."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import npuc
from npuc.evaluation import evaluate, workers
from npuc.runtime import Session
from support import commands
from support.builder import Net
from support.shared import model_path
from support.stateful import accumulator

ONE_HOT = np.eye(3, dtype=np.int8) * 100


def echo(shape=(1, 3), dtype="int8", **scaling):
    """Its scores are its input, so each test knows the right answer."""
    net = Net(dtype=dtype)
    scaling = scaling or ({"scale": 1.0, "zero_point": 0} if dtype == "int8" else {})
    return net.module(net.reshape(net.input(shape, **scaling), (1, int(np.prod(shape)))))


def archive(tmp_path, inputs, labels):
    np.savez(tmp_path / "data.npz", input_0=inputs, labels=labels)
    return tmp_path / "data.npz"


def folder(tmp_path, files):
    for name, content in files.items():
        path = tmp_path / "data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        elif isinstance(content, Image.Image):
            content.save(path, exif=content.getexif())
        else:
            with path.open("wb") as file:
                np.save(file, content)
    return tmp_path / "data"


def test_resnet8_and_its_compiled_model_score_as_a_plain_loop_does(tmp_path):
    model, random = model_path("mlperf_resnet8"), np.random.default_rng(0)
    blocks = random.integers(-128, 128, (12, 2, 2, 3), np.int8)
    samples = blocks.repeat(16, axis=1).repeat(16, axis=2)
    session = Session(npuc.load(model))
    chosen = np.array([session.invoke([sample])[0].argmax() for sample in samples])
    assert len(set(chosen)) > 1
    labels = np.where(np.arange(12) % 3, chosen, (chosen + 1) % 10)
    files = {f"{labels[n]}/{n}.npy": sample for n, sample in enumerate(samples)}
    compiled = npuc.compile(model, "ethos-u55-128")
    for data in (archive(tmp_path, samples, labels), folder(tmp_path, files)):
        result = evaluate(model, data, second=compiled, jobs=1)
        assert (result.accuracy, result.second.accuracy, result.agreement) == (8 / 12, 8 / 12, 1)


def test_ranks_ties_and_the_matrix(tmp_path):
    scores = np.int8([[9, 5, 1], [9, 5, 1], [9, 5, 1], [1, 7, 7]])
    result = evaluate(echo(), archive(tmp_path, scores, [0, 1, 2, 2]), top_k=2)
    assert (result.accuracy, result.top_k_accuracy, result.ties) == (0.25, 0.75, 1)
    assert result.confusion == [[1, 0, 0], [1, 0, 0], [1, 1, 0]]


@pytest.mark.parametrize(
    "labels", [[[0], [1], [2]], [0.0, 1.0, 2.0], np.eye(3), np.eye(3, dtype=bool), ["a", "b", "c"]]
)
def test_forms_of_labels(tmp_path, labels):
    assert evaluate(echo(), archive(tmp_path, ONE_HOT, labels)).labels == (0, 1, 2)


def test_a_folder_as_people_have_it(tmp_path):
    litter = [".DS_Store", "ant/._a.npy", "ant/Thumbs.db", ".cache/a.npy", "__MACOSX/a", "README"]
    samples = {
        "ant/A.NPY": ONE_HOT[0],
        "bee/day 1/b.bin": ONE_HOT[1].tobytes(),
        "cat/c.BIN": ONE_HOT[2].astype("<f4").tobytes(),
    }
    result = evaluate(echo(), folder(tmp_path, dict.fromkeys(litter, b"x") | samples))
    assert (result.accuracy, len(result.samples), result.classes) == (1, 3, ("ant", "bee", "cat"))


def test_numbered_folders_are_those_classes(tmp_path):
    rows = np.eye(12, dtype=np.int8)
    data = folder(tmp_path, {"10/a.npy": rows[10], "2/a.npy": rows[2], "07/a.npy": rows[7]})
    assert evaluate(echo((1, 12)), data).accuracy == 1


@pytest.mark.parametrize("names", [("ant", "bee", "Cat"), ("c1", "c2", "c10"), ("1", "2", "3")])
def test_an_order_in_doubt_must_be_given(tmp_path, names):
    data = folder(tmp_path, {f"{name}/a.npy": ONE_HOT[n] for n, name in enumerate(names)})
    with pytest.raises(npuc.InputError, match="--classes"):
        evaluate(echo(), data)
    (tmp_path / "names.txt").write_text("\r\n\r\n".join(names).upper(), "utf-8-sig")
    assert evaluate(echo(), data, classes=tmp_path / "names.txt").accuracy == 1


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.npy", b"junk", "not a whole"),
        ("x.npy", np.int8([1, 2]), r"int8\[2\]"),
        ("x.npy", np.float32([1, np.nan, 0]), "NaN"),
        ("x.npy", np.int32([1, 300, 0]), "0 to 300"),
        ("x.bin", b"12", "2 bytes"),
        ("x.png", b"junk", "not an image"),
        ("x.wav", b"junk", "not a .npy"),
    ],
)
def test_a_bad_sample_is_named(tmp_path, name, content, cause):
    data = folder(tmp_path, {"0/a.npy": ONE_HOT[0], f"1/{name}": content})
    with pytest.raises(npuc.InputError, match=f"1/{name}: .*{cause}"):
        evaluate(echo(), data)
    result = evaluate(echo(), data, skip_bad=True)
    assert (result.accuracy, list(result.skipped)) == (1, [str(data / "1" / name)])


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([0, 1], "has 2 labels"),
        ([0, 1, 3], "class 3"),
        ([0, -1, 2], "class -1"),
        ([0, 0.5, 1], r"\[1\]: its label"),
        (np.diag([1, 1, 0]), r"\[2\]: its label"),
    ],
)
def test_bad_labels(tmp_path, labels, cause):
    with pytest.raises(npuc.InputError, match=cause):
        evaluate(echo(), archive(tmp_path, ONE_HOT, labels))


def spot(mode="RGB"):
    """Two rows of three pixels, of which the last of the first row is brightest, and reddish."""
    image = Image.new("RGB", (3, 2), (20, 20, 20))
    image.putpixel((2, 0), (250, 200, 100))
    return image.convert(mode)


def on_its_side():
    image = spot().transpose(Image.Transpose.ROTATE_90)
    image.getexif()[0x0112] = 6
    return image


@pytest.mark.parametrize(
    "image",
    [
        *map(spot, ("RGB", "RGBA", "L", "LA", "P")),
        on_its_side(),
        Image.fromarray(np.asarray(spot("L")).astype(np.uint16) * 257),
    ],
)
@pytest.mark.parametrize(("shape", "best"), [((1, 2, 3, 3), 6), ((1, 2, 3, 1), 2), ((1, 6), 2)])
def test_images_of_each_mode(tmp_path, image, shape, best):
    data = folder(tmp_path, {f"{best}/a.PNG": image})
    assert evaluate(echo(shape), data, mean=128).predictions == (best,)


def test_channel_order_and_normalization(tmp_path):
    data = folder(tmp_path, {"0/a.png": spot().resize((6, 5), Image.Resampling.NEAREST)})
    last, first = echo((1, 5, 6, 3)), echo((1, 3, 5, 6), "float32")
    result = evaluate(last, data, second=first, mean=[200, 100, 100])
    assert (result.predictions, result.second.predictions) == ((4 * 3 + 1,), (30 + 4,))
    assert "(x - [200, 100, 100]) / 1" in result.preparation[0]
    assert evaluate(last, data, mean=128, bgr=True).predictions == (4 * 3 + 2,)


@pytest.mark.parametrize(("resize", "best"), [("stretch", 3), ("crop", 4), ("pad", 7)])
def test_resizing(tmp_path, resize, best):
    pixels = np.zeros((4, 8), np.uint8)
    pixels[:2, 6:], pixels[1, 2] = 250, 200
    data = folder(tmp_path, {"0/a.png": Image.fromarray(pixels)})
    result = evaluate(echo((1, 4, 4, 1)), data, mean=128, resize=resize, interpolation="box")
    assert result.predictions == (best,)
    assert "to 4x4 (box)" in result.preparation[0]


def test_nothing_about_images_is_guessed(tmp_path, monkeypatch):
    data, model = folder(tmp_path, {"0/a.png": spot()}), echo((1, 4, 4, 3))
    with pytest.raises(npuc.InputError, match="--mean 128 --std 1 would"):
        evaluate(model, data, skip_bad=True)
    with pytest.raises(npuc.InputError, match=r"3x2 pixels.*--resize"):
        evaluate(model, data, mean=0)
    monkeypatch.setitem(sys.modules, "PIL", None)
    with pytest.raises(npuc.InputError, match=r"npuc\[images\]"):
        evaluate(model, data, mean=0)


def test_a_float_model_shows_what_quantization_loses(tmp_path):
    data = archive(tmp_path, np.float32([[0, 9, 0], [0.1, 0.2, 0]]), [1, 1])
    result = evaluate(echo(), data, second=echo(dtype="float32"))
    assert (result.accuracy, result.second.accuracy, result.differences) == (0.5, 1, [1])


def test_a_float_model_gets_what_stored_integers_mean(tmp_path):
    quantized, real = echo((1, 1), scale=0.01, zero_point=-100), echo((1, 1), "float32")
    result = evaluate(real, archive(tmp_path, np.int8([[-60], [-40]]), [0, 1]), second=quantized)
    assert result.predictions == result.second.predictions == (0, 1)


def test_an_input_with_no_scale_needs_one_for_real_values(tmp_path):
    bare = echo()
    for value in (*bare.main.params, *bare.main.results):
        value.type = replace(value.type, quantization=None)
    assert evaluate(echo(), archive(tmp_path, ONE_HOT, [0, 1, 2]), second=bare).agreement == 1
    data = archive(tmp_path, np.float32([[0.1, 0.2, 0]]), [1])
    with pytest.raises(npuc.InputError, match="--quantization"):
        evaluate(bare, data)
    assert [evaluate(bare, data, quantization=(s, 3)).accuracy for s in (0.01, 1)] == [1, 0]


def test_values_far_out_of_range_get_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="3 samples"):
        evaluate(echo(scale=1 / 255, zero_point=-128), archive(tmp_path, ONE_HOT * 1.0, [0, 1, 2]))


def test_state_is_reset_unless_kept_and_a_sample_may_be_a_sequence(tmp_path):
    net = Net()
    x = net.input((1, 3), scale=1.0, zero_point=0)
    model, steps = net.module(accumulator(net, x, False)), np.int8([[9, 0, 0], [0, 5, 0]])
    data = archive(tmp_path, steps, [0, 1])
    assert evaluate(model, data).predictions == (0, 1)
    assert evaluate(model, data, keep_state=True).predictions == (0, 0)
    assert evaluate(model, archive(tmp_path, [steps[::-1], steps], [0, 0])).predictions == (0, 0)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_processes_give_the_same_results_in_order(tmp_path, monkeypatch, method):
    monkeypatch.setattr(workers, "_WORTH_SECONDS", 0)
    monkeypatch.setattr(workers, "START_METHOD", method)
    scores = np.random.default_rng(0).integers(-99, 99, (40, 3), np.int8)
    data, seen = archive(tmp_path, scores, [0] * 40), []
    result = evaluate(npuc.compile(echo(), "reference-cpu"), data, jobs=2, progress=seen.append)
    assert list(result.predictions) == list(scores.argmax(axis=1))
    assert seen == [n / 40 for n in range(1, 41)]


def test_the_command(tmp_path):
    for name, dtype in (("small", "int8"), ("original", "float32")):
        (tmp_path / f"{name}.tflite").write_bytes(npuc.tflite.write_model(echo(dtype=dtype)))
    data = archive(tmp_path, np.float32([[0, 9, 0], [0.1, 0.2, 0]]), [1, 1])
    words = "evaluate", tmp_path / "small.tflite", tmp_path / "original.tflite", "--data", data
    status, out, _ = commands.npuc(*words, "--classes", "no,yes,other")
    assert status == 0
    assert ["1", "yes", "1", "1", "50.0%"] in [line.split() for line in out.splitlines()]
    assert out.splitlines()[-1].split() == [f"{data}[1]", "yes", "no", "yes"]
    found = json.loads(commands.npuc(*words, "--json").out)
    assert (found["accuracy"], found["second"]["accuracy"], found["agreement"]) == (0.5, 1, 0.5)
    assert commands.npuc(*words[:-1], tmp_path / "missing").status == 2
