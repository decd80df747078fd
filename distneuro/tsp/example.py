"""The built-in examples."""

import numpy as np

from distneuro.tsp.cities import Cities
from distneuro.tsp.instance import Instance
from distneuro.tsp.metric import EUC_2D, EUCLIDEAN, point_space

_SIDE = 1_000_000


def random_cities(size: int) -> Instance:
    """Cities spread evenly at random over a square; the same ones whatever the run's seed."""
    points = np.random.default_rng(size).integers(_SIDE, size=(size, 2)).astype(np.float64)
    return Instance(name=f"random{size}", space=point_space(EUC_2D, points), cities=Cities(drawing=points))


def ten_cities() -> Instance:
    """Those of Hopfield and Tank (1985), with the coordinates credited to Wilson and Pawley (1988)."""
    x = [0.4, 0.2439, 0.1707, 0.2293, 0.5171, 0.8732, 0.6878, 0.8488, 0.6683, 0.6195]
    y = [0.4439, 0.1463, 0.2293, 0.761, 0.9414, 0.6536, 0.5219, 0.3609, 0.2536, 0.2634]
    points = np.column_stack([x, y])
    return Instance(name="ten", space=point_space(EUCLIDEAN, points), cities=Cities(drawing=points))
