"""Random streams that depend on a case's name, and so not on which other cases are run."""

import zlib

import numpy as np


def seeded(name: str, *numbers: int) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(name.encode()), *numbers])


def seeded_by(*settings: object) -> np.random.Generator:
    return seeded(repr(settings))
