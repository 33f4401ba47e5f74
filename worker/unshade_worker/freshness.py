"""When a file in a destination is up to date. The planner asks with versions, and a worker with hashes."""

from unshade.output import Layer
from unshade_storage.ledger.outputs import Stamp
from unshade_storage.objects import coarse
from unshade_worker.spec import Spec
from unshade_worker.targets import COPY


def is_up_to_date(spec: Spec, made: Stamp, source: str, output: str | None, options: str, layer: Layer | None) -> bool:
    """Whether the file `output`, recorded as `made`, stays where the job would make it from `source` with `options`."""
    if spec.redo or output is None or (made.source, made.output) != (source, output):
        return False
    if is_same_choice(made.options, options):
        return True
    if not spec.fixing:
        return made.fix
    return layer is None and made.options != COPY and _only_wants_layers(spec, made, options)


def is_same_choice(recorded: str | None, options: str) -> bool:
    """Options end in a mask's version, of which older records hold less."""
    return recorded == options or recorded == coarse(options)


def _only_wants_layers(spec: Spec, made: Stamp, options: str) -> bool:
    """A job that saves masks asks for a new photo only by a choice that a fix has not already turned away from."""
    if not spec.layers:
        return False
    if not spec.has_choices:
        return True
    earlier = made.earlier_options
    return made.fix and (earlier is None or any(is_same_choice(each, options) for each in earlier.splitlines()))
