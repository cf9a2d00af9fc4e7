"""The contract of the generated C: its files, header, errors, state and control flow."""

import re

import numpy as np
import pytest
import yaml

import npuc
from npuc.errors import JobError
from support.builder import Net
from support.compare import assert_same, run_calls, sampled_calls
from support.firmware import STRICT, Board, need, run, write_c
from support.recurrent import lstm
from support.stateful import accumulator, counted_loop

ERROR_ARENA, ERROR_DATA, ERROR_MISMATCH = 1, 3, 4


_OF_THE_TOOLCHAIN = {"memcpy", "memmove", "memset", "_GLOBAL_OFFSET_TABLE_"}


def compiled(net, *results, name="model", target="reference-cpu", **options):
    module = net.module(*results)
    module.name = name
    return npuc.compile(module, target, **options)


def small_cnn(seed=0, **options):
    net = Net(seed)
    y = net.conv(net.input((1, 6, 6, 3), scale=0.03, zero_point=-5), 8, activation="RELU")
    return compiled(net, net.softmax(net.dense(net.depthwise(y), 5)), **options)


def assert_exact(board, compilation, entry=None, function=0):
    calls = sampled_calls(compilation.source, function=function)
    found = [board.invoke(inputs, entry) for inputs in calls]
    assert_same(found, run_calls(compilation.source, calls, function))


@pytest.mark.parametrize("target", ["reference-cpu", "ethos-u55-128"])
def test_every_source_builds_alone_and_needs_no_library(tmp_path, target):
    net = Net()
    y = net.dequantize(net.conv(net.input((1, 6, 6, 3)), 8))
    folder = write_c(tmp_path, compiled(net, net.softmax(net.op("SQRT", [y])), target=target))
    run("gcc", *STRICT, "-O2", "-r", "-nostdlib", *folder.glob("*.c"), "-o", tmp_path / "all.o")
    symbols = [line.split()[-2:] for line in run("nm", "-g", tmp_path / "all.o").splitlines()]
    driver = {"ethosu_invoke_v3", "ethosu_release_driver", "ethosu_reserve_driver"}
    needed = {name for kind, name in symbols if kind == "U"} - _OF_THE_TOOLCHAIN
    assert needed == (driver if "ethos" in target else set())
    calls = "input invoke output poll reset run_with self_test self_test_details start wait watched"
    defined = {name for kind, name in symbols if kind not in "Uw"}
    assert defined == {f"model_{call}" for call in calls.split()}


def test_only_the_kernels_in_use_are_written():
    net = Net()
    files = compiled(net, net.max_pool(net.input((1, 4, 4, 2)))).files(["c"])
    kernels = {path.removeprefix("c/kernels/model/") for path in files if "kernels" in path}
    assert kernels == {"base.h", "pool.h", "window.h"}


def test_a_model_replaces_no_source_of_another_in_its_folder():
    first, second = (small_cnn(name=name).files(["c"]) for name in ("cnn", "cnn_self_test"))
    assert first.keys() & second.keys() == {
        "c/CMakeLists.txt",
        "c/zephyr/CMakeLists.txt",
        "c/zephyr/module.yml",
    }


def test_two_compiles_give_the_same_c():
    assert small_cnn().files(["c"]) == small_cnn().files(["c"])


def test_the_header_describes_the_model_to_cpp(tmp_path):
    folder = write_c(tmp_path, small_cnn())
    (tmp_path / "main.cpp").write_text("""
        #include "model.h"
        #include <type_traits>
        constexpr int shape[MODEL_INPUT_0_RANK] = MODEL_INPUT_0_SHAPE;
        static_assert(shape[1] == 6 && shape[3] == 3 && MODEL_INPUT_0_BYTES == 108, "");
        static_assert(MODEL_INPUT_0_SCALE == 0.03f && MODEL_INPUT_0_ZERO_POINT == -5, "");
        static_assert(MODEL_OUTPUT_0_SCALE == 1.0f / 256 && MODEL_OUTPUT_0_ELEMENTS == 5, "");
        static_assert(std::is_same<MODEL_OUTPUT_0_TYPE, int8_t>::value, "");
        static NPUC_ARENA(arena, MODEL_ARENA_BYTES);
        int main() {
            if (model_input(arena, MODEL_INPUT_COUNT) || model_output(nullptr, 0)) return 10;
            return model_invoke(nullptr) == NPUC_ERROR_ARENA ? model_self_test(arena) : 11;
        }
    """)
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.13)
        project(application C CXX)
        add_subdirectory({folder.name})
        add_executable(application main.cpp)
        target_compile_options(application PRIVATE -Wall -Wextra -Werror -pedantic)
        target_link_libraries(application npuc::model)
    """)
    (folder / "board.h").touch()  # A header of the user's own is not taken for a model.
    need("g++", "make")
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build")
    run("cmake", "--build", tmp_path / "build")
    run(tmp_path / "build" / "application")


def test_sections_and_alignment_are_settings(tmp_path):
    net = Net()
    y = accumulator(net, net.dense(net.input((1, 8)), 8))
    folder = write_c(tmp_path, compiled(net, y, target="ethos-u65-256"))
    settings = [f'-DNPUC_{kind}_SECTION="my_{kind}"' for kind in ("MODEL", "STATE", "CACHE")]
    run("gcc", *STRICT, *settings, "-DNPUC_ALIGNMENT=64", "-c", "model.c", cwd=folder)
    sections = dict(re.findall(r"(my_\w+) .* 2\*\*(\d+)", run("objdump", "-h", folder / "model.o")))
    assert sections.keys() == {"my_MODEL", "my_STATE", "my_CACHE"}
    assert sections["my_MODEL"] == sections["my_CACHE"] == "6"


def test_models_from_separate_folders_share_an_image(tmp_path):
    first, second = small_cnn(1, name="first"), small_cnn(2, name="second", target="ethos-u55-128")
    third = small_cnn(3, name="third", target="ethos-u55-128")
    with Board(tmp_path, [first, second, third]) as board:
        for compilation in (first, second, third):
            assert_exact(board, compilation, compilation.name)
            assert board.self_test(compilation.name) == 0
        assert {board.call([], shift=shift).status for shift in (1, 8)} == {ERROR_ARENA}
        assert board.self_test(shift=4) == ERROR_ARENA
        inputs = sampled_calls(first.source)[0]
        assert board.call(inputs, shift=16).status == 0


def test_models_take_turns_in_one_arena(tmp_path):
    net = Net()
    stateful = compiled(net, accumulator(net, lstm(net, net.input((1, 2, 7)), 6)), name="counter")
    folder = write_c(tmp_path, stateful)
    write_c(tmp_path, small_cnn(name="cnn"))
    (tmp_path / "main.c").write_text("""#include <stdio.h>
        #include <string.h>
        #include "cnn.h"
        #include "counter.h"
        static NPUC_ARENA(arena, CNN_ARENA_BYTES > COUNTER_ARENA_BYTES ? CNN_ARENA_BYTES
                                                                       : COUNTER_ARENA_BYTES);
        int main(void) {
            for (int call = 0; call < 3; call++) {
                memset(counter_input(arena, 0), 9, COUNTER_INPUT_0_BYTES);
                if (counter_invoke(arena)) return 1;
                const int8_t *output = counter_output(arena, 0);
                for (int i = 0; i < COUNTER_OUTPUT_0_ELEMENTS; i++) printf("%d ", output[i]);
                if (cnn_self_test(arena)) return 2;
            }
        }
    """)
    run("gcc", *STRICT, f"-I{folder}", "main.c", *folder.glob("*.c"), "-o", "both", cwd=tmp_path)
    expected = run_calls(stateful.source, [[np.full((1, 2, 7), 9, np.int8)]] * 3)
    assert list(map(int, run(tmp_path / "both").split())) == np.ravel(expected).tolist()


def test_the_self_test_notices_a_wrong_weight(tmp_path):
    def damage(folder):
        source = folder / "model.c"
        weights = re.compile(r"(static const int8_t \w+\[\] \w+ = \{\s+)-?\d+")
        source.write_text(weights.sub(r"\g<1>127", source.read_text(), count=1))

    net = Net()
    y = net.conv(net.input((1, 6, 6, 3)), 8, weights=np.zeros(8 * 27))
    with Board(tmp_path, [compiled(net, y)], edit=damage) as board:
        assert board.self_test() == ERROR_MISMATCH


def test_the_self_test_is_not_fooled_by_the_outputs_of_an_earlier_run(tmp_path):
    net = Net()
    folder = write_c(tmp_path, compiled(net, net.dense(net.input((1, 8)), 8)))
    (folder / "main.c").write_text("""#include <stdio.h>
        #include "model.h"
        static NPUC_ARENA(arena, MODEL_ARENA_BYTES);
        static int calls;
        int run_once(void *memory, const void *const *inputs, void *const *outputs) {
            return calls ? NPUC_OK : model_run_with(memory, inputs, outputs);
        }
        int main(void) {
            for (; calls < 2; calls++) printf("%d ", model_self_test(arena));
        }
    """)
    run("gcc", *STRICT, "-Dmodel_run_with=run_once", "-c", "model_self_test.c", cwd=folder)
    run("gcc", *STRICT, "main.c", "model.c", "model_self_test.o", "-o", "program", cwd=folder)
    assert run(folder / "program") == f"0 {ERROR_MISMATCH} "


@pytest.mark.parametrize("target", ["reference-cpu", "ethos-u55-128"])
def test_state_outlasts_the_arena_until_it_is_reset(tmp_path, target):
    net = Net()
    remembered = lstm(net, net.input((1, 2, 7)), 6)
    model = compiled(net, remembered, accumulator(net, net.input((1, 9))), target=target)
    with Board(tmp_path, [model]) as board:
        assert_exact(board, model)
        board.reset()
        assert_exact(board, model)
        assert board.self_test() == 0
        assert_exact(board, model)


@pytest.mark.parametrize("target", ["reference-cpu", "ethos-u55-128"])
def test_control_flow_and_signatures(tmp_path, target):
    net = Net()
    x = net.input((1, 600))
    scaling = {"scale": x.scale, "zero_point": x.zero_point}

    def wide_convolution(inner, value):
        image = inner.reshape(value, (1, 2, 3, 100))
        return inner.reshape(inner.conv(image, 100, **scaling), (1, 600))

    (chosen,) = net.branch(net.input((), "bool"), [x], wide_convolution, lambda _, value: value)
    looped = counted_loop(net, net.dense(chosen, 8), 3)
    other = net.subgraph("other")
    other.returns(other.dense(other.input((1, 4)), 3)).signature("second entry")
    net.returns(looped, chosen, x, looped, net.constant([4, 5])).signature("first")
    model = compiled(net, target=target)
    with Board(tmp_path, [model]) as board:
        flipped = [
            [first, np.array(flag)]
            for first, _ in sampled_calls(model.source, 1)
            for flag in (True, False)
        ]
        assert_same([board.invoke(inputs) for inputs in flipped], run_calls(model.source, flipped))
        assert_exact(board, model, "model_second_entry", other.index)


def test_data_that_an_operator_refuses_is_an_error(tmp_path):
    net = Net(0, "int32")
    index, divisor = net.input((1,)), net.input((1,))
    picked = net.op("GATHER", [net.constant([7, 8, 9]), index], (1,))
    with Board(tmp_path, [compiled(net, net.op("FLOOR_DIV", [picked, divisor]))]) as board:
        calls = np.array([[[2], [2]], [[3], [2]], [[-1], [2]], [[2], [0]]], np.int32)
        assert [board.call(list(call)).status for call in calls] == [0, *[ERROR_DATA] * 3]


def arena_bytes(compilation):
    header = compilation.files(["c"])["c/model.h"].decode()
    return int(re.search(r"#define MODEL_ARENA_BYTES (\d+)", header)[1])


def test_scratch_takes_free_bytes_before_it_grows_the_arena(tmp_path):
    net = Net()
    y = net.conv(net.max_pool(net.input((1, 8, 8, 64)), 4), 4)
    model = compiled(net, y)
    assert arena_bytes(model) == model.arena_bytes
    with Board(tmp_path, [model]) as board:
        assert_exact(board, model)


def test_scratch_counts_against_the_budget():
    net = Net()
    y = net.conv(net.input((1, 2, 2, 64)), 64)
    planned = compiled(net, y).arena_bytes
    assert arena_bytes(compiled(net, y, sram=planned + 576)) == planned + 576
    with pytest.raises(JobError, match=f"scratch .* {planned + 576:,} bytes of SRAM"):
        compiled(net, y, sram=planned + 575).files(["c"])


def test_state_that_is_saved_from_the_arena_counts_against_the_budget():
    net = Net()
    y = lstm(net, net.input((1, 2, 7)), 16)
    options = {"target": "ethos-u55-128", "optimize": "size"}
    planned = compiled(net, y, **options).sizes["sram"]
    hidden_and_cell = 16 + 2 * 16
    assert compiled(net, y, sram=planned + hidden_and_cell, **options).files(["c"])
    with pytest.raises(JobError, match="saved state"):
        compiled(net, y, sram=planned, **options).files(["c"])


def test_open_dimensions_take_the_compiled_shape(tmp_path):
    net = Net()
    namesakes = [net.input((1, 8), name="x", open_axes=(0,)) for _ in range(2)]
    results = [net.dense(x, 4, open_axes=(0,)) for x in namesakes]
    shapes = {"input_0": (2, 8), "input_1": (3, 8)}
    with Board(tmp_path, [compiled(net, *results, input_shapes=shapes)]) as board:
        assert board.self_test() == 0


@pytest.mark.parametrize(
    ("kind", "dtype", "cause"),
    [
        ("CUSTOM:Mine", "int8", "'Mine'.*no C kernel for this operator"),
        ("NEG", "float64", "'NEG'.*float64"),
        ("SIN", "int8", "'SIN'.*cannot run SIN .* with tensors of type int8"),
    ],
)
def test_a_missing_kernel_is_named_at_compile_time(kind, dtype, cause):
    net = Net(0, dtype)
    model = compiled(net, net.op(kind, [net.input((4,))]))
    with pytest.raises(JobError, match=cause):
        model.files(["c"])
    assert "c/tflm/model_resolver.h" in model.files(["tflm"])


# As much of Zephyr's CMake as a module uses.
ZEPHYR = """
cmake_minimum_required(VERSION 3.20)
project(application C)
macro(zephyr_library_named name)
  set(library ${name})
  add_library(${name} STATIC)
endmacro()
macro(zephyr_include_directories)
  target_include_directories(${library} PUBLIC ${ARGV})
endmacro()
macro(zephyr_library_compile_options)
  target_compile_options(${library} PRIVATE ${ARGV})
endmacro()
macro(zephyr_library_sources)
  target_sources(${library} PRIVATE ${ARGV})
endmacro()
add_subdirectory(c/%s)
add_executable(application main.c)
target_link_libraries(application npuc_models)
"""


def test_the_folder_is_a_zephyr_module_of_all_its_models(tmp_path):
    write_c(tmp_path, small_cnn(name="first"))
    folder = write_c(tmp_path, small_cnn(name="second"), "bringup")
    module = yaml.safe_load((folder / "zephyr/module.yml").read_text())
    (tmp_path / "CMakeLists.txt").write_text(ZEPHYR % module["build"]["cmake"])
    (tmp_path / "main.c").write_text("""#include "first.h"
        #include "bringup/second_bringup.h"
        static NPUC_ARENA(arena, FIRST_ARENA_BYTES + SECOND_BRINGUP_ARENA_BYTES);
        static void print(const char *line) { (void)line; }
        int main(void) { return first_self_test(arena) || second_bringup(arena, print, NULL); }
    """)
    need("make")
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build")
    run("cmake", "--build", tmp_path / "build")
    run(tmp_path / "build" / "application")
