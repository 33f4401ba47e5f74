import msgspec
import numpy as np
import pytest

from unshade import Reason
from unshade.apply.repair import Repair
from unshade.scene import Scene
from unshade.stages import Despeculation
from unshade.working_copy import WorkingCopy


def test_an_array_that_several_results_hold_travels_once():
    before, after = np.random.default_rng(0).integers(0, 256, (2, 90, 120, 3), np.uint8)[:, ::-1]
    found = Despeculation(WorkingCopy(after), Reason.GLARE_REMOVED, (Repair(before, after),))
    data = Scene(WorkingCopy(before), despeculation=found).to_bytes()
    assert len(data) < 2.1 * before.nbytes
    back = Scene.from_bytes(data).despeculation
    assert back.reason is Reason.GLARE_REMOVED
    assert np.array_equal(back.corrections[0].before, before)


@pytest.mark.parametrize(
    "name", ["pathlib:Path", "unshade.recipe:Path", "unshade.pipeline:process", "unshade.scene:No"]
)
def test_bytes_can_name_nothing_but_the_librarys_records(name):
    with pytest.raises(ValueError, match="none of unshade's records"):
        Scene.from_bytes(msgspec.msgpack.encode([[], [name, {}]]))
