"""Mixes rendered glare, real glare and photos without any into batches."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from training.glare import samples
from unshade.ops.arrays import Array

RENDERED, ENDOSCOPIC, PLAIN, HARD, MISLEADING = 10, 3, 5, 1, 3
WITH_GLARE = RENDERED + ENDOSCOPIC
"""How many samples at the start of a batch may show glare."""


class Batches:
    def __init__(self, rng: Generator, sources: samples.Sources, misleading: Sequence[Array] = ()) -> None:
        """`misleading` holds pieces of photos that an earlier network took for glare."""
        self.rng, self.sources, self.misleading = rng, sources, misleading or sources.photos
        # Rendering a scene costs more than learning from it, so each is shown several times.
        self.scenes = deque((samples.rendered(rng, sources) for _ in range(RENDERED * 4)), maxlen=6000)
        self.hard = deque([samples.without_glare(rng, sources)], maxlen=1500)

    def draw(self) -> Array:
        self.scenes.extend(samples.rendered(self.rng, self.sources) for _ in range(2))
        chosen = [
            *(self._any(self.scenes) for _ in range(RENDERED)),
            *(samples.endoscopic(self.rng, self.sources) for _ in range(ENDOSCOPIC)),
            *(samples.without_glare(self.rng, self.sources) for _ in range(PLAIN)),
            *(self._any(self.hard) for _ in range(HARD)),
            *(samples.misleading(self.rng, self.misleading) for _ in range(MISLEADING)),
        ]
        return np.stack([self._turned(sample) for sample in chosen])

    def remember_hardest(self, batch: Array, losses: Array) -> None:
        """Keep the new photo without glare that misled the network most, to show it again."""
        hardest = WITH_GLARE + int(losses[WITH_GLARE : WITH_GLARE + PLAIN].argmax())
        self.hard.append(batch[hardest].copy())

    def _any(self, pool: deque[Array]) -> Array:
        return pool[int(self.rng.integers(len(pool)))]

    def _turned(self, sample: Array) -> Array:
        sample = np.rot90(sample, int(self.rng.integers(4)))
        return sample[::-1] if self.rng.random() < 0.5 else sample
