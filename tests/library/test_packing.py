import msgspec
import numpy as np
import pytest

from tests.support import surveys
from unshade import Reason, Recipe, files, packing
from unshade.apply.repair import Repair
from unshade.output import OutputOptions
from unshade.recipe import STAGES
from unshade.scene import Scene
from unshade.stages import Despeculation
from unshade.working_copy import WorkingCopy


def test_an_array_that_several_results_hold_travels_once():
    before, after = np.random.default_rng(0).integers(0, 256, (2, 90, 120, 3), np.uint8)[:, ::-1]
    found = Despeculation(WorkingCopy(after), Reason.GLARE_REMOVED, (Repair(before, after),))
    data = packing.pack(Scene(WorkingCopy(before), despeculation=found))
    assert len(data) < 2.1 * before.nbytes
    back = packing.unpack([data]).record.despeculation
    assert back.reason is Reason.GLARE_REMOVED
    assert np.array_equal(back.corrections[0].before, before)


def test_each_stage_hands_on_only_what_it_adds():
    data, carried = surveys.TREE_ON_ROAD.path.read_bytes(), []
    terms = Recipe(working_pixels=360 * 270), OutputOptions(layers=("mask", "matte"))
    for stage in STAGES[:-1]:
        carried.append(files.advance(None if carried else data, *terms, [stage], carried=carried))
    [scene] = files.carried_scenes(carried)
    assert sum(map(len, carried)) < 1.01 * len(packing.pack(scene))
    assert len(carried[-1]) < scene.matte.blocked.nbytes / 2
    staged, fused = files.render(data, *terms, STAGES[-1:], carried=carried), files.render(data, *terms)
    assert fused.data is not None
    assert (staged.data, staged.layers) == (fused.data, fused.layers)


@pytest.mark.parametrize(
    "name", ["pathlib:Path", "unshade.recipe:Path", "unshade.pipeline:process", "unshade.scene:No"]
)
def test_bytes_can_name_nothing_but_the_librarys_records(name):
    with pytest.raises(ValueError, match="none of unshade's records"):
        packing.unpack([msgspec.msgpack.encode([[], [name, {}]])])
