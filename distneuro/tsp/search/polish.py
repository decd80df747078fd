"""Local search on a tour that came from elsewhere."""

import numpy as np

from distneuro.engine.stop import UNLIMITED
from distneuro.engine.streams import stream
from distneuro.tsp.instance import Instance
from distneuro.tsp.search.bench import GUEST, Bench, new_bench
from distneuro.tsp.search.descent import THOROUGH
from distneuro.tsp.search.reduction import Reduction
from distneuro.tsp.search.workshop import Workshop


def polish(instance: Instance, tour: np.ndarray) -> np.ndarray:
    """The local optimum that chains of 2-opt and 3-opt moves reach from `tour`."""
    reduction = Reduction(instance)
    bench = Bench(Workshop(reduction), new_bench(reduction.size, stream(0)), UNLIMITED, -UNLIMITED)
    bench.put(GUEST, reduction.nodes_of(tour))
    bench.queue_all()
    bench.descend(GUEST, THOROUGH)
    return reduction.tour_of(bench.members.order[GUEST])
