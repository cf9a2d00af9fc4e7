import json
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Literal

import pytest

from npuc import registry
from npuc.backend import Pass
from npuc.errors import InputError
from npuc.hookspecs import hookimpl
from npuc.target import Layout, Memory, Pin, bundled_targets, describe, load_target
from npuc.target.writing import target_yaml
from support.settings import BOARD_YAML, SAVED_AS

EXTENDS = "extends: ethos-u55-128\n"
U55 = [f"ethos-u55-{macs}" for macs in (32, 64, 128, 256)]
U65 = ["ethos-u65-256", "ethos-u65-512"]


@dataclass(frozen=True)
class Tuning:
    on: bool = False
    rounds: int = 1
    order: Literal["breadth", "depth"] = "breadth"
    skip: tuple[str, ...] = ()


@pytest.fixture
def tuning_pass():
    passes = hookimpl(lambda: [Pass("tune", lambda module, options: False, Tuning)])
    with registry.using(tuner=SimpleNamespace(NPUC_API=1, npuc_passes=passes)):
        yield


@pytest.mark.parametrize("name", U55 + U65)
def test_each_accelerator_is_bundled_with_a_size_only_for_its_cache(name):
    target = load_target(name)
    assert [use.name for use in target.backends] == ["ethosu", "reference_cpu"]
    assert target.backends[0].options.accelerator == name
    sizes = {key: memory.size_bytes for key, memory in target.memories.items() if memory.size_bytes}
    assert sizes == ({"sram": 384 * 1024} if name in U65 else {})
    assert load_target(f"{name}-sram-only").layout == Layout("sram", "sram")
    assert load_target(f"{name}-sram-only").backends == target.backends


@pytest.mark.parametrize("name", U65)
def test_u65_has_dedicated_sram_unless_asked(name):
    assert load_target(name).layout == Layout("dram", "dram", "sram")
    assert load_target(f"{name}-shared-sram").layout == Layout("sram", "dram")


@pytest.mark.parametrize("name", U55 + U65)
def test_the_default_memory_mode_may_be_named(name):
    named = load_target(f"{name}-{'shared' if name in U55 else 'dedicated'}-sram")
    assert describe(named) | {"name": name} == describe(load_target(name))


def test_mappings_merge_with_what_they_extend(load):
    target = load(BOARD_YAML)
    assert (target.name, target.clock_hz) == ("board", 400_000_000)
    assert target.memories["sram"] == Memory("sram", 262144, 8, 32, 32, 32)
    assert target.memories["flash"] == Memory("flash", 2097152, 1, 64, 0, 128)
    assert target.placement == (Pin("SOFTMAX", None, "reference_cpu", None, "board.yaml:11"),)


def test_lists_replace(load):
    target = load(EXTENDS + "pipeline: [fold-constants]\nbackends: [reference_cpu]")
    assert [use.name for use in target.pipeline] == ["fold-constants"]
    assert [use.name for use in target.backends] == ["reference_cpu"]
    assert load(EXTENDS + "pipeline:").pipeline == ()


def test_setting_one_option_keeps_the_accelerator(load):
    target = load("extends: ethos-u55-256\nbackends: [{name: ethosu, pack_io: off}]")
    assert target.backends[0].options.accelerator == "ethos-u55-256"
    assert target.backends[0].options.pack_io is False


@pytest.mark.parametrize("separator", ["/", "\\"])
def test_extends_is_a_path_from_the_file_that_says_it(load, separator):
    Path("boards").mkdir()
    Path("boards/family.yaml").write_text(EXTENDS + "name: family\nclock: 100MHz")
    Path("boards/chip.yaml").write_text("extends: family.yaml\nmemories: {sram: {size: 1K}}")
    target = load(f"extends: boards{separator}chip.yaml")
    assert (target.name, target.clock_hz) == ("board", 100_000_000)
    assert target.memories["sram"].size_bytes == 1024


def test_a_size_can_be_lifted_again(load):
    Path("small.yaml").write_text(BOARD_YAML)
    target = load("extends: small.yaml\nmemories: {sram: {size: null}}")
    assert target.memories["sram"].size_bytes is None


def test_a_heading_whose_lines_are_commented_out_changes_nothing(load):
    target = load(EXTENDS + "memories:\n  flash:\n    # size: 1M")
    assert target.memories == load_target("ethos-u55-128").memories


def test_names_that_are_keys_keep_their_case(load):
    target = load(EXTENDS + "pipeline: [{name: bind-shapes, input_shapes: {Image: [1, 8]}}]")
    assert target.pipeline[0].options.input_shapes == {"Image": (1, 8)}


def test_anchors_and_merge_keys_work(load):
    target = load(
        EXTENDS + "memories:\n  dram: &slow {bytes_per_cycle: 2, size: 1M}\n"
        "  flash: {<<: *slow, size: 4M}\nmemory_mode: Dedicated_Sram"
    )
    assert target.memories["flash"].bytes_per_cycle == 2
    assert target.memories["flash"].size_bytes == 4 << 20
    assert target.layout == Layout("dram", "dram", "sram")


def test_numbers_are_read_as_people_write_them(load):
    flash = "{bytes_per_cycle: .5, burst_bytes: 0x80, read_latency: 010, write_latency: 1_000}"
    target = load(EXTENDS + f"memories: {{flash: {flash}}}")
    assert target.memories["flash"] == Memory("flash", None, 0.5, 10, 1000, 128)


def test_the_resolved_form_spells_out_default_options(load, tuning_pass):
    resolved = describe(load(EXTENDS + "pipeline: [tune]"))
    assert resolved["backends"][0]["pack_io"] is True
    assert resolved["pipeline"][0].keys() == {"name", "on", "rounds", "order", "skip"}


def test_a_plugins_pass_gets_its_options(load, tuning_pass):
    target = load(EXTENDS + "pipeline: [{name: tune, on: yes, rounds: 3, skip: [no, 010]}]")
    assert target.pipeline[0].options == Tuning(on=True, rounds=3, skip=("no", "010"))


def test_a_plugins_pass_options_are_checked(refusal, tuning_pass):
    start = EXTENDS + "pipeline:\n- name: tune\n  "
    assert refusal(start + "order: dept").endswith("'dept'; did you mean 'depth'?")
    assert refusal(start + "rounds: many").startswith("board.yaml:4: rounds cannot be 'many'")


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_editors_save_it_is_the_same_target(load, form):
    assert describe(load(SAVED_AS[form](BOARD_YAML, "#"))) == describe(load(BOARD_YAML))


@pytest.mark.parametrize("name", ["ethos-u55-32", "ethos-u65-512", "reference-cpu", "board.yaml"])
def test_a_resolved_target_loads_back_from_yaml_and_from_json(load, name):
    load(BOARD_YAML)
    target = load_target(name)
    assert describe(load(target_yaml(target))) == describe(target)
    assert describe(load(json.dumps(describe(target)))) == describe(target)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("clok: 1MHz", 2, "'clok'; did you mean 'clock'"),
        ("clock: 1MHz\nclock: 2MHz", 3, "duplicate key 'clock', first at board.yaml:2"),
        ("clock: fast", 2, "'fast' is not a frequency"),
        ("clock:", 2, "'clock' has no value"),
        ("memories:\n  sram:\n    size: plenty", 4, "'plenty' is not a size"),
        ("memories:\n  sram:\n    sise: 1K", 4, "'sise'; did you mean 'size'"),
        ("memories:\n  sarm: {size: 1K}", 3, "'sarm'; did you mean 'sram'"),
        ("memories:\n  sram: 1K", 3, "sram: {size: "),
        ("memories:\n  sram: {bytes_per_cycle: 0}", 3, "bytes_per_cycle cannot be '0'"),
        ("memories:\n  sram: {bytes_per_cycle: nan}", 3, "bytes_per_cycle cannot be 'nan'"),
        ("memories:\n\tsram: {}", 3, "spaces, not tabs"),
        ("memory_mode: dedicated-sram", 2, "needs a memory called 'dram'"),
        ("memory_mode: shared", 2, "did you mean 'shared-sram'"),
        ("memory_mode: {arena: sram}", 2, "missing 'constants'"),
        ("pipeline:\n- bind-shapes\n- fold-constant", 4, "did you mean 'fold-constants'"),
        ("pipeline: fold-constants", 2, "takes a list"),
        ("pipeline: [{name: fold-constants, hard: 1}]", 2, "option 'hard'"),
        ("backends: [ethos]", 2, "'ethos'; did you mean 'ethosu'"),
        ("backends: []", 2, "is empty"),
        ("backends: [ethosu, ethosu]", 2, "listed twice"),
        ("backends: [{pack_io: true}]", 2, "needs a 'name'"),
        ("backends:\n- name: ethosu\n  packio: true", 4, "'packio'; did you mean 'pack_io'"),
        ("backends:\n- name: ethosu\n  pack_io: ture", 4, "'ture'; did you mean 'true'"),
        ("backends:\n- name: ethosu\n  accelerator: ethos-u85-2000", 4, "ethos-u85-2048"),
        ("backends:\n- name: ethosu\n  accelerator: ethos-u55-127", 4, "ethos-u55-128"),
        ("placement:\n- op: ADD\n  backend: cpu_reference", 4, "did you mean 'reference_cpu'"),
        ("placement:\n- {op: ADD}", 3, "needs a 'backend' or a 'memory'"),
        ("placement:\n- {backend: ethosu}", 3, "needs an 'op' or a 'name'"),
        ("placement:\n- {name: *conv, backend: ethosu}", 3, "in quotes"),
        ("version: 2", 2, "newer npuc"),
        ("---\nclock: 1MHz", 3, "second YAML document"),
        ("name: [a\n\nclock: 1MHz", 2, "not valid YAML"),
        ("name: 'a\n\nclock: 1MHz", 2, "not valid YAML"),
        ("clock:1MHz\nname: a", 2, "a space after the colon"),
        ("clock = 1MHz", 2, "expected 'key: value'"),
        ("memories:\n    sram: {}\n  flash: {}", 4, "indentation"),
        ("memories:\n  sram: {size:1K}", 3, "a space after its colon"),
        ("memories:\n  sram: {size: 262,144}", 3, "without commas"),
        ("memories:\nsram: {size: 1K}", 3, "it goes in 'memories"),
        ("accelerator: ethos-u55-64", 2, "it goes in 'backends'"),
        ("description: a board", 2, "choose from version, name"),
        ("memories:\n  sram: {burst_bytes: 1.5}", 3, "expected a whole number"),
        ("memory_mode: {arena: flash, constants: flash}", 2, "flash is read-only"),
    ],
)
def test_a_mistake_is_reported_with_its_line(refusal, text, line, words):
    message = refusal(EXTENDS + text + "\n")
    assert message.startswith(f"board.yaml:{line}: ")
    assert words in message


def test_a_pin_to_a_backend_that_is_not_listed_says_so(refusal):
    text = "backends: [ethosu]\nplacement: [{op: ADD, backend: reference_cpu}]"
    assert refusal(EXTENDS + text).endswith("names 'reference_cpu', so add that to 'backends'")


def test_a_family_of_targets_is_answered_with_its_members(refusal):
    assert refusal("extends: ethos-u65").endswith("one of ethos-u65-256, ethos-u65-512?")


def test_a_report_gives_back_any_name(load):
    target = describe(load(EXTENDS + 'name: "\\U0001F680 \\x85"'))
    Path("model.report.json").write_text(json.dumps({"model": "\udcff", "target": target}))
    assert describe(load_target("model.report.json")) == target


def test_an_unknown_extends_gives_the_nearest(refusal):
    expected = "board.yaml:2: unknown target 'ethos-u55-127'; did you mean 'ethos-u55-128'?"
    assert refusal("\nextends: ethos-u55-127") == expected


def test_a_cycle_of_extends_is_spelt_out(refusal):
    Path("other.yaml").write_text("extends: ./board.yaml")
    message = refusal("extends: other.yaml")
    assert message.startswith("other.yaml:1: ")
    assert message.endswith("cycle: board.yaml -> other.yaml -> board.yaml")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("# nothing\n", "is empty"),
        ("clock: 1MHz", "'memories' is missing"),
        ("just words", "'key: value' pairs"),
        (b"\x1c\0\0\1TFL3\0", "not a text file"),
        ("#" * (2 << 20), "larger than"),
        ("a: " + "[" * 500, "levels deep"),
        ("a: &a [*a]", "anchor"),
        ("a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(99)), "deep"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(9)),
            "once aliases are expanded",
        ),
        (f"name: &s {'x' * 64_000}\nplacement: [{'*s,' * 100}]", "once aliases are expanded"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_what_cannot_be_a_target_is_refused(refusal, content, words):
    assert words in refusal(content)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("missing.yaml", "no target file 'missing.yaml'"),
        ("vela.ini", "npuc targets --vela-ini"),
        ("zzz", "choose from ethos-u55-32, "),
        ("", "unknown target"),
        ("cpu", "did you mean 'reference-cpu'"),
        ("board", "did you mean 'board.yaml'"),
    ],
)
def test_a_name_that_is_no_target_is_explained(name, words):
    Path("board.yaml").write_text(EXTENDS)
    with pytest.raises(InputError, match=words):
        load_target(name)


def test_a_folder_named_like_a_target_does_not_hide_it():
    Path("ethos-u55-64").mkdir()
    assert load_target("Ethos-U55-64").name == "ethos-u55-64"


def test_every_file_in_configs_is_bundled():
    configs = Path(__file__).parents[3] / "configs"
    assert {path.stem for path in configs.iterdir()} <= bundled_targets().keys()
