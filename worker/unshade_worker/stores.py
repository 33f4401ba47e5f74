"""A job's stores, opened."""

from unshade_storage.objects import FolderStore, RefusedError, Store, StoreError, open_store
from unshade_worker.spec import Spec
from unshade_worker.targets import Target


class Stores:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.source = self._open(spec.source)
        self.masks = self._open(spec.masks) if spec.masks else None
        self.places = {place.url: self._open(place.url) for place in spec.places}
        self._scratch = self._open(spec.scratch) if spec.scratch else None
        self._inputs = [store for store in (self.source, self.masks) if store]
        self._enclosed = {
            url: [inner for inner in self._inputs if store.prefix_of(inner)] for url, store in self.places.items()
        }

    @property
    def scratch(self) -> Store:
        assert self._scratch, "only a staged job has intermediates"
        return self._scratch

    def store_for(self, target: Target) -> Store:
        """The store to write `target` to. Refuses a name that leads into originals which lie inside that store."""
        store = self.places[target.place.url]
        for inner in self._enclosed[target.place.url]:
            if inner.prefix_of(open_store(store.locate(target.name))) is not None:
                raise RefusedError(f"{store.locate(target.name)} is inside {inner.url}, which is never written to")
        return store

    def check_mounts(self) -> None:
        """Raise if a folder is not on this machine. Its files are then not gone, and it must not be made anew."""
        for store in (*self._inputs, *self.places.values(), self._scratch):
            if isinstance(store, FolderStore):
                store.check()

    def is_healthy(self) -> bool:
        """Whether every store works right now, so that a failure was one file's own."""
        try:
            self.check_mounts()
            for store in self._inputs:
                store.check()
            for store in filter(None, (*self.places.values(), self._scratch)):
                store.check_writable()
        except StoreError:
            return False
        return True

    def _open(self, url: str) -> Store:
        return open_store(url, self.spec.surveys.get(url))
