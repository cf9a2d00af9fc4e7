import jsonschema
import pytest
import yaml

from npuc.config.records import KEYS
from npuc.target import bundled_targets, describe, load_target
from npuc.target.schema import json_schema
from support.settings import BOARD_YAML


@pytest.fixture(scope="module")
def validator():
    jsonschema.Draft202012Validator.check_schema(json_schema())
    return jsonschema.Draft202012Validator(json_schema())


def test_the_schema_has_the_keys_that_the_loader_takes():
    assert tuple(json_schema()["properties"]) == KEYS


def test_the_schema_accepts_what_npuc_ships_and_prints(validator):
    validator.validate(yaml.safe_load(BOARD_YAML))
    for name, path in bundled_targets().items():
        validator.validate(yaml.safe_load(path.read_text()))
        validator.validate(describe(load_target(name)))


@pytest.mark.parametrize(
    "text",
    [
        "clok: 1MHz",
        "memories: {sram: {sise: 1}}",
        "backends: [{name: ethosu, pack_io: 3}]",
        "backends: [{name: reference_cpu, pack_io: true}]",
        "pipeline: [fold]",
    ],
)
def test_the_schema_rejects_mistakes(validator, text):
    assert not validator.is_valid(yaml.safe_load(text))
