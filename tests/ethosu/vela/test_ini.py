from importlib.resources import files
from pathlib import Path

import pytest
from ethosu.vela.architecture_features import ArchitectureFeatures
from ethosu.vela.tensor import BandwidthDirection

from npuc.errors import InputError
from npuc.target import Layout, Memory, load_target
from npuc_ethosu.vela.ini import import_vela_ini
from support.damaged_settings import ROUNDS, count_refusals
from support.settings import BOARD_INI, SAVED_AS

ARMS_INI = Path(str(files("ethosu") / "config_files" / "Arm" / "vela.ini"))


def imported(content, system="Fast", mode=None):
    Path("vela.ini").write_bytes(content.encode() if isinstance(content, str) else content)
    return import_vela_ini(Path("vela.ini"), "ethos-u55-256", system, mode)


def test_a_board_is_imported_with_what_it_inherits(load):
    target = load(imported(BOARD_INI))
    assert target.clock_hz == 400_000_000
    assert target.backends[0].options.accelerator == "ethos-u55-256"
    assert target.layout == Layout("sram", "flash")
    assert target.memories == {
        "sram": Memory("sram", 131072, 8, 16, 8, 32),
        "flash": Memory("flash", None, 0.5, 64, 0, 128),
    }


@pytest.mark.parametrize(
    ("name", "system", "mode"),
    [
        ("ethos-u55-128", "Ethos_U55_High_End_Embedded", "Shared_Sram"),
        ("ethos-u55-32-sram-only", "Ethos_U55_High_End_Embedded", "Sram_Only"),
        ("ethos-u65-512", "Ethos_U65_High_End", "Dedicated_Sram_384KB"),
        ("ethos-u85-512", "Ethos_U85_SYS_DRAM_Mid", "Dedicated_Sram_384KB"),
        ("ethos-u85-128-shared-sram", "Ethos_U85_SYS_DRAM_Mid", "Shared_Sram"),
        ("ethos-u65-256-shared-sram", "Ethos_U65_High_End", "Shared_Sram"),
    ],
)
def test_bundled_targets_have_the_figures_of_arms_file(load, name, system, mode):
    ours, arms = load_target(name), load(import_vela_ini(ARMS_INI, name, system, mode))
    assert (ours.clock_hz, ours.memories, ours.layout) == (
        arms.clock_hz,
        arms.memories,
        arms.layout,
    )


@pytest.mark.parametrize(
    ("accelerator", "system", "mode"),
    [
        ("ethos-u55-64", "Ethos_U55_Deep_Embedded", "Shared_Sram"),
        ("ethos-u55-256", "Ethos_U55_High_End_Embedded", "Sram_Only"),
        ("ethos-u65-256", "Ethos_U65_Embedded", "Shared_Sram"),
        ("ethos-u65-512", "Ethos_U65_Mid_End", "Dedicated_Sram_384KB"),
        ("ethos-u65-256", "Ethos_U65_High_End", "Dedicated_Sram"),
        ("ethos-u85-256", "Ethos_U85_SYS_Flash_High", "Shared_Sram"),
        ("ethos-u85-2048", "Ethos_U85_SYS_DRAM_High", "Dedicated_Sram_512KB"),
    ],
)
def test_figures_are_derived_as_vela_derives_them(load, accelerator, system, mode):
    target = load(import_vela_ini(ARMS_INI, accelerator, system, mode))
    vela = ArchitectureFeatures([str(ARMS_INI)], accelerator, system, mode, 3, False, None)
    assert target.clock_hz == vela.core_clock
    for name, area in [
        (target.layout.arena, vela.feature_map_storage_mem_area),
        (target.layout.constants, vela.permanent_storage_mem_area),
        ("sram", vela.fast_storage_mem_area),
    ]:
        memory = target.memories[name]
        assert memory.bytes_per_cycle == vela.memory_bandwidths_per_cycle[area]
        assert memory.burst_bytes == vela.memory_burst_length[area]
        assert memory.read_latency == vela.memory_latency[area][BandwidthDirection.Read]
        assert memory.write_latency == vela.memory_latency[area][BandwidthDirection.Write]
    assert (target.memories["sram"].size_bytes or vela.max_address_offset) == vela.arena_cache_size


def test_the_size_of_an_sram_only_arena_leaves_the_constants_out(load):
    target = load(imported(BOARD_INI.replace("const_mem_area=Axi1", "const_mem_area=Axi0")))
    assert target.memories[target.layout.arena].size_bytes == 131072
    assert target.memories[target.layout.constants] == Memory("flash", None, 8, 16, 8, 32)


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_editors_save_it_is_the_same_target(load, form):
    assert load(imported(SAVED_AS[form](BOARD_INI, ";"))) == load(imported(BOARD_INI))


def test_indentation_spaces_and_trailing_comments_change_nothing():
    typed = BOARD_INI.replace("\nSram_read", "\n    Sram_read").replace("=400e6", " = 400e6 ; max")
    assert imported(typed) == imported(BOARD_INI)


def test_numbers_may_be_spelt_in_any_way_that_vela_reads():
    typed = BOARD_INI.replace("=0.0625", "=.0625").replace("=1.0", "=1.").replace("=64", "=064")
    assert imported(typed) == imported(BOARD_INI)


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("=0.0625", "=0,0625", 10, "cannot be '0,0625'"),
        ("=OffChipFlash", "=OffChipFlsh", 5, "did you mean 'OffChipFlash'"),
        ("=System_Config.Base", "=System_Config.Bass", 15, "did you mean 'System_Config.Base'"),
        ("core_clock=200e6", "inherit=System_Config.Fast", 3, "goes round"),
        ("axi0_port=Sram", "core_clock=1e6", 4, "duplicate key 'core_clock'"),
        ("axi0_port=Sram", "axi0_port Sram", 4, "expected key=value"),
        ("arena_mem_area=Axi0", "arena_mem_area=Axi1", 18, "read-only"),
        ("cache_mem_area=Axi0", "cache_mem_area=Axi1", 18, "must be Sram"),
        ("=131072", "=plenty", 22, "'plenty' is not a size"),
        ("; A board", "A board", 1, "before any [section]"),
    ],
)
def test_a_mistake_is_reported_with_its_line(old, new, line, words):
    with pytest.raises(InputError) as caught:
        imported(BOARD_INI.replace(old, new))
    assert str(caught.value).startswith(f"vela.ini:{line}: ")
    assert words in str(caught.value)


def test_a_key_that_vela_ignores_is_a_warning():
    with pytest.warns(UserWarning) as caught:
        text = imported(BOARD_INI.replace("Sram_clock_scale=1.0", "Sram_clockscale=0.5"))
    assert text == imported(BOARD_INI)
    (message,) = (str(each.message) for each in caught)
    assert message.startswith(
        "vela.ini:6: unknown key 'sram_clockscale'; did you mean 'Sram_clock_"
    )


def test_many_unknown_keys_are_counted_and_not_listed():
    with pytest.warns(UserWarning) as caught:
        imported(BOARD_INI + "".join(f"key{n}=1\n" for n in range(100)))
    assert len(caught) == 9
    assert str(caught[-1].message) == "vela.ini:31: and 92 more unknown keys"


def test_without_a_clock_the_accelerators_own_is_taken(load):
    with pytest.warns(UserWarning, match="vela.ini:2: there is no core_clock"):
        text = imported(BOARD_INI.replace("core_clock=200e6", ""), system="Base")
    assert load(text).clock_hz == 500_000_000


def test_the_u85_counts_bandwidth_and_outstanding_bursts_over_all_ports(load):
    keys = "Sram_ports_used=2\nSram_max_reads=3\nSram_max_writes=0\nSram_clock_scale=0.5"
    content = BOARD_INI.replace("Sram_clock_scale=1.0", keys)
    Path("vela.ini").write_text(content.replace("OffChipFlash_burst_length=128", ""))
    memories = load(import_vela_ini(Path("vela.ini"), "ethos-u85-256", "Fast")).memories
    assert memories["sram"] == Memory("sram", 131072, 16, 16, 8, 32, max_reads=6, max_writes=2)
    assert memories["flash"] == Memory("flash", None, 1, 64, 1, 64, max_reads=1, max_writes=1)


def test_a_section_must_be_chosen_among_several():
    with pytest.raises(InputError, match="--system-config: Base, Fast"):
        imported(BOARD_INI, system=None)
    with pytest.raises(InputError, match="did you mean 'Shared'"):
        imported(BOARD_INI, mode="Shared_Sram")


def test_only_an_ethos_u_can_be_imported():
    with pytest.raises(InputError, match="reference-cpu is not one"):
        import_vela_ini(ARMS_INI, "reference-cpu")


def test_a_very_long_chain_of_sections_is_refused():
    chain = "".join(f"[S{n}]\ninherit=S{n + 1}\n" for n in range(40))
    with pytest.raises(InputError, match="more than 32 sections"):
        imported(BOARD_INI.replace("=System_Config.Base", "=S0") + chain)


def test_the_default_section_gives_keys_to_both_kinds_of_section():
    shared = "[DEFAULT]\narena_cache_size=131072\naxi1_port=OffChipFlash\nvendor=us\n"
    rest = BOARD_INI.replace("arena_cache_size=131072", "").replace("axi1_port=OffChipFlash", "")
    assert imported(shared + rest) == imported(BOARD_INI)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("rounds", ROUNDS)
def test_damaged_vela_ini_files(rounds):
    def read(content):
        Path("vela.ini").write_bytes(content)
        import_vela_ini(Path("vela.ini"), "ethos-u55-128", "Fast")

    assert rounds / 2 < count_refusals(read, BOARD_INI, rounds) < rounds
