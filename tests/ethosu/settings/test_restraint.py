"""Which unconfirmed settings a compile uses, what it says of them, and how it does without."""

import json
from pathlib import Path

import pytest

import npuc
from npuc.cli.app import execute
from npuc.inspection import inspect
from npuc.sweep import sweep
from npuc.target.loading import parse_target
from npuc_ethosu.arch.settings import Permits, Setting
from npuc_ethosu.simulator.driver import listing
from support import shared
from support.builder import Net
from support.lowering import on_cpu
from support.vela import vela

ROOT = Path(__file__).parents[3]
U55, U65, U85 = "ethos-u55-128", "ethos-u65-256", "ethos-u85-256"
EVERYTHING = f"allow: [{', '.join(setting.key for setting in Setting)}]"


def target(options, base=U55):
    text = f"extends: {base}\nbackends: [{{name: ethosu, {options}}}, reference_cpu]"
    return parse_target(text, Path("board.yaml"))


def used(facts):
    return [setting["name"] for setting in facts["unconfirmed"]]


def exact(net, result, target, optimize="speed"):
    source = net.module(result)
    # A dump also has each of the backend's programs verified.
    compilation = npuc.compile(source, target, optimize=optimize, dump_ir=lambda name, text: None)
    assert npuc.verify(source, compilation, samples=2).passed
    return compilation


def actions(compilation):
    return [line for region in compilation.regions for line in listing(region.artifact.payload)]


def tiled(net):
    return net.op("TILE", [net.input((1, 1, 1, 16)), [1, 20, 20, 1]], (1, 20, 20, 16))


def outer_product(net):
    return net.mul(net.input((1, 24, 1, 8)), net.input((1, 1, 24, 8)))


def bordered(net):
    return net.pad(net.input((1, 12, 12, 16)), [[0, 0], [3, 3], [3, 3], [0, 0]])


def first_layer(net):
    return net.conv(net.input((1, 64, 64, 3)), 16, 3, padding="VALID")


def upsampler(net):
    wide = net.conv(net.input((1, 48, 24, 4)), 48, 3)
    return net.conv(net.transpose_conv(net.conv(wide, 48, 3), 16), 2, 3, stride=2)


def classifier(net):
    return net.softmax(net.input((3, 10)))


def unsigned_output(net):
    y = net.conv(net.input((1, 8, 8, 8)), 8, activation="RELU", zero_point=-100)
    return net.quantize(y, "uint8", scale=y.scale, zero_point=28)


def widened(net):
    return net.quantize(net.input((1, 8, 8, 8)), "int16", scale=0.001, zero_point=0)


def refolded(net):
    return net.conv(net.reshape(net.conv(net.input((1, 64, 16, 8)), 16), (1, 128, 8, 16)), 8)


def dense_layers(net):
    x = net.input((1, 16, 16, 16))
    for _ in range(4):
        x = net.conv(x, 48, 1)
    return net.dense(net.dense(net.mean(x), 256), 256)


USERS = [
    (tiled, "zero-stride", U55),
    (tiled, "zero-stride", U85),
    (outer_product, "zero-stride", U55),
    (bordered, "zero-stride", U55),
    (first_layer, "overlapping-pixels", U55),
    (upsampler, "rolling-zero-insertion", U55),
    (classifier, "natural-mul", U55),
    (classifier, "natural-mul", U85),
    (classifier, "natural-add", U55),
    (unsigned_output, "type-pairs", U55),
    (widened, "type-pairs", U55),
    (refolded, "reshaped-blockdep", U55),
    (refolded, "reshaped-blockdep", U85),
    (dense_layers, "dma-wait-1", U65),
]


@pytest.mark.parametrize(("build", "name", "base"), USERS)
def test_a_setting_is_used_only_if_it_is_allowed(build, name, base):
    goal = "size" if build is upsampler else "speed"
    for options, wanted in ("", []), (f", allow: [{name}]", [name]):
        net = Net()
        board = target(f"conservative: true{options}", base)
        compilation = exact(net, build(net), target=board, optimize=goal)
        assert (used(compilation.report), on_cpu(compilation)) == (wanted, [])
        assert all(setting["allowed"] for setting in compilation.report["unconfirmed"])


def behind_much_work(net):
    x = net.conv(net.input((1, 64, 64, 16)), 64, 5)
    return first_layer(net), net.conv(net.conv(x, 64, 5), 64, 5)


def test_by_default_a_setting_must_buy_one_percent():
    net = Net()
    model = net.module(first_layer(net))
    default, plain = (npuc.compile(model, U55, conservative=c).report for c in (False, True))
    assert used(default) == ["overlapping-pixels"]
    assert default["summary"]["cycles"] <= 0.99 * plain["summary"]["cycles"]

    net = Net()
    model = net.module(*behind_much_work(net))
    assert used(npuc.compile(model, U55).report) == []
    assert used(npuc.compile(model, target(EVERYTHING)).report) == ["overlapping-pixels"]


@pytest.mark.parametrize("goal", ["speed", "size"])
@pytest.mark.parametrize("name", ["mlperf_kws", "ds_cnn_int16"])
def test_a_gain_that_scheduling_takes_away_buys_no_setting(name, goal):
    path = shared.shared_path(f"models/{name}.tflite")
    default, plain = (npuc.compile(path, U55, optimize=goal, conservative=c) for c in (False, True))
    cycles = [each.report["summary"]["cycles"] for each in (default, plain)]
    pays = cycles[0] <= 0.99 * cycles[1] or default.arena_bytes <= 0.99 * plain.arena_bytes
    assert pays or not used(default.report)


@pytest.mark.parametrize(("saved", "expected"), [(0, "---"), (9, "--+"), (10, "+-+")])
def test_what_pays(saved, expected):
    doubted = frozenset({Setting.ZERO_STRIDE})
    permits = Permits(doubted), Permits(doubted, conservative=True), Permits(conservative=True)
    assert "".join("-+"[each.pays(doubted, saved, 1000)] for each in permits) == expected


def test_an_operator_that_needs_a_setting_falls_back():
    def compiled(options):
        net = Net()
        pooled = net.average_pool(net.input((1, 60, 60, 1)), 60, stride=3, padding="SAME")
        return exact(net, pooled, target=target(options))

    assert "natural-mul" in used(compiled("conservative: false").report)
    (cause,) = compiled("conservative: true").report["fallbacks"]
    assert (cause["rule"], cause["found"]) == ("unconfirmed-setting", "natural-mul")


def test_the_commands_name_what_a_file_uses(tmp_path, capsys):
    net = Net()
    model = str(tmp_path / "m.tflite")
    net.save(Path(model), first_layer(net))
    for flags, wanted in ([], ["overlapping-pixels"]), (["--conservative"], []):
        assert execute(["compile", model, "-t", U55, "-o", str(tmp_path), *flags]) == 0
        assert execute(["inspect", str(tmp_path / "m_npuc.tflite")]) == 0
        assert capsys.readouterr().out.count("  overlapping-pixels  an input") == 2 * len(wanted)
        report = json.loads((tmp_path / "m.report.json").read_text())
        assert used(report) == wanted
        assert inspect(tmp_path / "m_npuc.tflite")["unconfirmed"] == report["unconfirmed"]
        assert report["target"]["backends"][0]["conservative"] == bool(flags)
        (line,) = sweep(model, [U55], [1 << 20], conservative=bool(flags))["targets"]
        alone = npuc.compile(model, U55, sram=1 << 20, conservative=bool(flags))
        assert line["points"][0]["cycles"] == alone.report["summary"]["cycles"]


def test_a_target_may_spell_a_setting_freely_but_not_wrongly():
    assert target("allow: [Zero_Stride]").backends[0].options.allow == ("zero-stride",)
    with pytest.raises(npuc.InputError, match="unknown setting 'zero'; choose from zero-stride"):
        target("allow: [zero]")


@pytest.mark.parametrize("base", [U55, U85])
@pytest.mark.parametrize(
    ("option", "goal", "is_present"),
    [
        ("cascades", "size", lambda ls: any("ofm=(48x16x" not in x for x in ls if " CONV " in x)),
        ("prefetch", "speed", lambda lines: any(" DMA " in line for line in lines)),
        ("block_overlap", "speed", lambda ls: any("blockdep=" in x for x in ls if "p=0" not in x)),
    ],
)
def test_an_option_to_bisect_with(base, option, goal, is_present):
    for value in True, False:
        net = Net()
        y = net.conv(net.conv(net.conv(net.input((1, 48, 16, 4)), 32), 32), 4)
        compilation = exact(net, y, target=target(f"{option}: {value}", base), optimize=goal)
        assert is_present(actions(compilation)) == value


def test_the_page_has_the_table():
    page = (ROOT / "docs/settings.md").read_text()
    rows = page.partition("## The settings")[2].split("\n\n")[1].splitlines()[2:]
    assert rows == [
        f"| `{s.key}` | {', '.join(p.removeprefix('ethos-').upper() for p in s.products)} "
        f"| {s.meaning[0].upper()}{s.meaning[1:]} | {s.uses} | {s.evidence} |"
        for s in Setting
    ]


def found_in_velas(model, accelerator, goal, tmp_path):
    path = tmp_path / "vela.tflite"
    path.write_bytes(vela(model, accelerator, goal))
    return used(inspect(path))


@pytest.mark.parametrize("accelerator", [U55, U85])
def test_velas_output_has_none(accelerator, tmp_path):
    net = Net()
    builds = {build: None for build, _, _ in USERS}
    model = net.tflite(*(build(net) for build in builds))
    assert found_in_velas(model, accelerator, "Size", tmp_path) == []


@pytest.mark.corpus
@pytest.mark.parametrize("path", shared.each("models/*.tflite", "modern/*.tflite"))
@pytest.mark.parametrize(("base", "goal"), [(U55, "size"), (U65, "speed"), (U85, "size")])
def test_the_corpus_is_exact_without_them(path, base, goal):
    compilation = npuc.compile(path, base, optimize=goal, conservative=True)
    assert used(compilation.report) == []
    assert "unconfirmed-setting" not in [cause["rule"] for cause in compilation.report["fallbacks"]]
    verification = npuc.verify(path, compilation, samples=1)
    assert (verification.mismatches, verification.fault, verification.failure) == ((), None, None)
    assert verification.passed or verification.left_out  # custom operators that nothing here runs


@pytest.mark.corpus
@pytest.mark.parametrize("path", shared.each("models/mlperf*.tflite", "models/*_[ls]*.tflite"))
@pytest.mark.parametrize("accelerator", [U55, U65, U85])
def test_velas_output_for_real_models_has_none(path, accelerator, tmp_path):
    assert found_in_velas(path.read_bytes(), accelerator, "Performance", tmp_path) == []
