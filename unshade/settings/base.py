"""What the settings of all methods share."""

from typing import Annotated, ClassVar

import msgspec

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Positive = Annotated[float, msgspec.Meta(gt=0)]
Count = Annotated[int, msgspec.Meta(ge=1)]


class Method(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="method"):
    """A method's settings. Its tag is its name in a recipe."""

    weights: ClassVar[str | None] = None
    """The file in unshade/models that the method loads, unless its `model` setting names another."""

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)


class Off(Method, frozen=True, tag="none"):
    """The stage is left out."""
