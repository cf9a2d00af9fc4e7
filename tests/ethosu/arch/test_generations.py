import subprocess
import sys

import pytest

from npuc_ethosu.arch import accelerator_name, architecture


def test_a_name_is_read_in_any_case():
    assert architecture(" Ethos-U65-512").name == "ethos-u65-512"


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(ValueError, match="nearest is 'ethos-u55-128'"):
        accelerator_name("ethos-u55-1280")


def test_a_size_that_a_generation_lacks_gets_one_that_it_has():
    with pytest.raises(ValueError, match="nearest is 'ethos-u85-2048'"):
        accelerator_name("ethos-u85-2000")


def test_reading_options_loads_no_more_of_a_generation_than_its_configurations():
    script = "import sys; from npuc_ethosu.options import Options; Options(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    inside = [name for name in loaded if name.startswith("npuc_ethosu") and name.count(".") > 2]
    assert inside and all(name.endswith(".hardware") for name in inside)
    assert "numpy" not in loaded
