"""Everything that a job was asked to do, resolved once and stored in the ledger."""

import unicodedata
from typing import TYPE_CHECKING, Any

import msgspec

from unshade.output import Layer, OutputOptions
from unshade.recipe import Recipe
from unshade_worker.settings import FUSED

if TYPE_CHECKING:
    from unshade_storage.ledger.outputs import Record


class Place(msgspec.Struct, frozen=True):
    """A folder or prefix that the job writes to."""

    url: str
    ignores_case: bool = False

    def key(self, name: str) -> str:
        """One spelling for all the names that mean the same file here."""
        return unicodedata.normalize("NFC", name).casefold() if self.ignores_case else name

    def name_of(self, record: "Record") -> str:
        """The file's own spelling, which a key may have lost, and which follows its source's."""
        for start in (record.source_path, record.source_path.rpartition(".")[0]):
            if record.path.startswith(key := self.key(start)):
                return start + record.path[len(key) :]
        return record.path


class Selection(msgspec.Struct, frozen=True, kw_only=True):
    """Which of the source's files the job is about."""

    named: bool = False
    """The paths are in the ledger, and nothing is listed."""
    watched: bool = False
    """The named paths are what a watch of the whole source found."""
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    leave_out: tuple[str, ...] = ()
    """Prefixes in the source that hold the job's own outputs or masks."""
    sample: int | None = None


class Spec(msgspec.Struct, frozen=True, kw_only=True):
    source: str
    dest: Place
    renamed: dict[str, str] = {}
    """The output's name by the photo's, where DEST is a file."""
    layers: dict[Layer, Place] = {}
    masks: str | None = None
    scratch: str | None = None
    """Where a staged job keeps what passes between its stages, under `scratch_prefix`."""
    scratch_prefix: str = ""
    recipe: Recipe
    recipe_file: str | None = None
    options: OutputOptions
    signature: str
    """A hash of what the user chose. It leaves defaults out, so an upgrade does not change it."""
    models: dict[str, str] = {}
    selection: Selection = Selection()
    stages: tuple[str, ...] = (FUSED,)
    """The queues that each photo passes, in order."""
    fixing: bool = False
    """Outputs that this job replaces count as fixes."""
    has_choices: bool = True
    """The user chose something that shapes the photos, and did not leave it all to the defaults."""
    original_folders: tuple[str, ...] = ()
    """The sources of earlier jobs that overlap the places. Unknown files in them are originals."""
    surveys: dict[str, str] = {}
    """What the checks found of each store, by its URL."""
    redo: bool = False
    overwrite: bool = False
    copy_others: bool = False
    time_limit: float = 300

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "Spec":
        """Only `Recipe.from_dict` knows what became of the methods that an older recipe names."""
        return msgspec.convert(stored | {"recipe": Recipe.from_dict(stored["recipe"]).to_dict()}, cls)

    def to_dict(self) -> dict[str, Any]:
        stored: dict[str, Any] = msgspec.to_builtins(self)
        return stored

    @property
    def names_its_sources(self) -> bool:
        """The job is about one photo, or several sources, and `source` is only the folder around them."""
        return self.selection.named and not (self.fixing or self.selection.watched)

    @property
    def restores(self) -> bool:
        """The job writes the originals."""
        return self.recipe.strength == 0 and not self.recipe.glare_strength

    @property
    def places(self) -> list[Place]:
        return [self.dest, *self.layers.values()]
