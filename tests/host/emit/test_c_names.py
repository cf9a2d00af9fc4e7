"""Whatever files and tensors are called, the C is valid, and their names stay text."""

import re

import numpy as np
import pytest

import npuc
from npuc.emit.spelling import distinct_words, model_name, number
from support.builder import Net
from support.firmware import STRICT, run, write_c

STEMS = [
    "3d model-v2",
    "3d_model_v2",
    "a-b",
    "a_b",
    "a b",
    "_a_b",
    "模型",
    "ü",
    "",
    "stdint",
    "npuc",
]
NAMES = ["*/ int x; /*", 'say "hi"\\', "line\nbreak\\\n", "??/", "%s%n", "a.b", "A_B", "ü1", "\0z"]


def test_a_stem_that_c_can_spell_is_kept():
    assert [model_name(stem) for stem in ("mlperf_kws", "KWS2")] == ["mlperf_kws", "KWS2"]


def test_other_stems_become_valid_and_stay_distinct():
    names = [model_name(stem) for stem in [*STEMS, "x" * 255, "x" * 254]]
    assert all(re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", name) for name in names)
    assert len({name.upper() for name in names}) == len(names)
    assert "stdint" not in names


def test_no_name_hides_a_standard_header_or_another_models_self_test():
    for stem in ("stdatomic", "threads", "Math", "kws_self_test"):
        assert model_name(stem).lower() != stem.lower()


def test_names_that_differ_only_in_case_cannot_share_a_macro_unnoticed(tmp_path):
    for stem, units in (("kws", 4), ("KWS", 40)):
        net = Net()
        path = net.save(tmp_path / f"{stem}.tflite", net.dense(net.input((1, 8)), units))
        write_c(tmp_path / str(units), npuc.compile(path, "reference-cpu"))
    (tmp_path / "main.c").write_text('#include "4/c/kws.h"\n#include "40/c/KWS.h"\n')
    with pytest.raises(AssertionError, match=r"KWS_ARENA_BYTES.* redefined"):
        run("gcc", *STRICT, "-fsyntax-only", "main.c", cwd=tmp_path)


def test_words_differ_even_in_capitals():
    assert distinct_words(["a.b", "A_B", "a_b_1", "", "?"]) == [
        *("a_b", "A_B_1", "a_b_1_2", "unnamed", "unnamed_4")
    ]


@pytest.mark.parametrize("value", [0.1, 1e-45, 3.4028235e38, 1e16, 5.0, -0.0])
def test_a_float_literal_is_exact(value):
    text = number(value)
    assert re.fullmatch(r"-?\d+(\.\d+|(\.\d+)?e[+-]\d+)f", text)
    assert np.float32(text[:-1]).tobytes() == np.float32(value).tobytes()


def test_tensor_names_reach_the_program_unchanged(tmp_path):
    net = Net()
    results = [net.logistic(net.input((2,), name=name), name=name) for name in NAMES]
    model = npuc.compile(net.save(tmp_path / "3d model-v2.tflite", *results), "reference-cpu")
    folder, name = write_c(tmp_path, model), model_name("3d model-v2")
    macros = [f"{name.upper()}_INPUT_{i}_NAME" for i in range(len(NAMES))]
    prints = "".join(f"fwrite({macro}, 1, sizeof {macro}, stdout);" for macro in macros)
    main = f'#include <stdio.h>\n#include "{name}.h"\nint main(void) {{ {prints} }}\n'
    (tmp_path / "main.c").write_text(main)
    sources = [*folder.rglob("*.c"), "main.c"]
    run("gcc", *STRICT, f"-I{folder}", *sources, "-o", "program", cwd=tmp_path)
    assert run(tmp_path / "program") == "".join(f"{name}\0" for name in NAMES)
