import json

import pytest

from unshade import Recipe, RecipeError, models
from unshade.recipe import PRESETS


def load(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "recipe.toml"
    path.write_bytes(text.encode(encoding))
    return Recipe.load(path)


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_survives_json(name):
    assert Recipe.from_dict(json.loads(json.dumps(PRESETS[name].to_dict()))) == PRESETS[name]


def test_a_file_changes_only_what_it_names(tmp_path):
    recipe = load(tmp_path, 'preset = "guo"\nstrength = 0.5\n[matte]\nconstraints = "band"\n')
    assert (recipe.strength, recipe.matte.constraints) == (0.5, "band")
    assert recipe.detect == PRESETS["guo"].detect


def test_another_method_does_not_inherit_the_presets_settings(tmp_path):
    assert load(tmp_path, '[matte]\nmethod = "hard"\n').matte.name == "hard"


def test_a_file_from_windows_reads_the_same(tmp_path):
    assert load(tmp_path, "strength = 0.5\r\n[detect]\r\nthreshold = 0.4\r\n", "utf-8-sig") == load(
        tmp_path, "strength = 0.5\n[detect]\nthreshold = 0.4\n"
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("strenght = 1", "strenght"),
        ("strength = 2", "strength"),
        ("strength = nan", "strength"),
        ("strength = 0,5", "line 1"),
        ("[detect]\ntreshold = 0.5", "treshold"),
        ('[detect]\nmethod = "magic"', "magic.*paired-regions"),
        ('preset = "best"', "best.*guo"),
        ("version = 2", "version"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, text, cause):
    with pytest.raises(RecipeError, match=f"recipe.toml.*{cause}"):
        load(tmp_path, text)


def test_a_file_in_utf_16_is_told_how_to_be_saved(tmp_path):
    with pytest.raises(RecipeError, match="save it as UTF-8"):
        load(tmp_path, "strength = 1", "utf-16")


def test_a_model_is_found_beside_its_recipe_and_versioned_by_its_bytes(tmp_path):
    recipe = load(tmp_path, '[detect]\nmodel = "mine.onnx"\n')
    with pytest.raises(RecipeError, match=r"mine\.onnx"):
        models.versions(recipe)
    (tmp_path / "mine.onnx").write_bytes(b"one")
    first = models.versions(recipe)["detect"]
    (tmp_path / "mine.onnx").write_bytes(b"two")
    assert models.versions(recipe)["detect"] != first


def test_relighting_needs_a_source_of_masks():
    recipe = Recipe().only(["matte", "relight"])
    recipe.check(masks_given=True)
    with pytest.raises(RecipeError, match="masks"):
        recipe.check(masks_given=False)


def test_replacing_one_setting_keeps_the_recipes_own_method():
    recipe = PRESETS["guo"].replace(matte={"band": 3}).replace(matte={"constraints": "band"})
    assert (recipe.matte.name, recipe.matte.band, recipe.matte.constraints) == ("closed-form", 3, "band")


def test_a_recipe_that_names_the_released_relight_opens_as_the_learned_one():
    stored = {"method": "local-ratio", "certainty": 0.6, "support": 0.4, "highest_gain": 5.0}
    migrated = {"method": "learned", "model": None, "certainty": 0.6}
    assert Recipe.from_dict({"version": 1, "relight": stored}).to_dict()["relight"] == migrated
    assert Recipe.from_dict({"relight": {"support": 0.6}}) == Recipe()
