"""The files that a source file gives."""

import hashlib
from typing import NamedTuple

from unshade.mosaic.source import OVERVIEWS, sidecar_name
from unshade.output import Layer, layer_name, output_name, page_name
from unshade_worker.spec import Place, Spec

COPY = "copy"
"""The options of a file that was only copied."""


class Target(NamedTuple):
    """One file to write: the photo itself, or a `layer` of it."""

    place: Place
    name: str
    options: str
    layer: Layer | None = None

    @property
    def key(self) -> str:
        return self.place.key(self.name)


def name_for(spec: Spec, path: str, layer: Layer | None) -> str:
    if layer:
        return layer_name(path, layer, spec.options)
    return spec.renamed.get(path) or output_name(path, spec.options)


def options_for(spec: Spec, layer: Layer | None, mask_version: str | None) -> str:
    """All that a target's bytes depend on, besides the source."""
    options = f"{spec.signature} {layer} {spec.options.style_of(layer)}" if layer else spec.signature
    return f"{options} {mask_version}" if mask_version else options


def outlets(spec: Spec) -> list[tuple[Layer | None, Place]]:
    """Where each kind of target goes. The photo is written last, so its presence vouches for its layers."""
    return [*spec.layers.items(), (None, spec.dest)]


def targets_of(spec: Spec, path: str, mask_version: str | None = None) -> list[Target]:
    return [
        Target(place, name_for(spec, path, layer), options_for(spec, layer, mask_version), layer)
        for layer, place in outlets(spec)
    ]


def page_target(first: Target, label: str) -> Target:
    return first._replace(name=page_name(first.name, label))


def copy_target(spec: Spec, path: str) -> Target:
    return Target(spec.dest, path, COPY)


def sidecar_target(spec: Spec, path: str, ending: str, sidecar: str) -> Target:
    """Where the `sidecar` of the picture at `path` goes. Its ending keeps its case."""
    name = sidecar_name(name_for(spec, path, None), sidecar[-len(ending) :])
    return Target(spec.dest, name, spec.signature if ending == OVERVIEWS else COPY)


def patch_folder(source: str, path: str) -> str:
    """Where in DEST a mosaic's studied windows wait. Every worker can reach it, and a later job finds it again."""
    name = f"{source}/{path}".encode(errors="surrogatepass")
    return f".unshade-windows-{hashlib.sha256(name).hexdigest()[:16]}"


def clash(name: str, rival: str) -> str:
    return f"it would be written as {name}, as {rival} is: rename one of the two"
