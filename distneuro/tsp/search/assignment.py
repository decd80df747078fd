"""A first asymmetric tour: the cheapest assignment of successors, with its cycles patched together (Karp, 1979).

Where many costs are equal, local moves find little to go by, while this is often optimal.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from distneuro.engine.kernels import kernel
from distneuro.tsp.search.costs import FIXED, Rules, ruled_cost
from distneuro.tsp.search.tours import CITY


def patched_tour(rules: Rules) -> np.ndarray:
    """A tour of the nodes of a doubled problem."""
    costs = _directed_costs(rules)
    following = linear_sum_assignment(costs)[1]
    while len(cycle := _cycle(following)) < len(following):
        outside = np.setdiff1d(following, cycle, assume_unique=True)
        now = costs[np.arange(len(following)), following]
        exchanged = costs[np.ix_(cycle, following[outside])] + costs[np.ix_(outside, following[cycle])].T
        row, column = divmod(int((exchanged - now[cycle, None] - now[outside]).argmin()), len(outside))
        pair = [cycle[row], outside[column]]
        following[pair] = following[pair[::-1]]
    return (2 * cycle[:, None] + [0, 1]).ravel().astype(CITY)


def _cycle(following: np.ndarray) -> np.ndarray:
    """The cycle through city 0."""
    cycle, successors = [0], following.tolist()
    while city := successors[cycle[-1]]:
        cycle.append(city)
    return np.array(cycle)


@kernel
def _directed_costs(rules: Rules) -> np.ndarray:
    """From city to city. A fixed edge is the only finite one in its row."""
    size = len(rules.cities) // 2
    costs = np.empty((size, size))
    for origin in range(size):
        bound = rules.partners[2 * origin + 1, 1] >= 0
        for destination in range(size):
            price = ruled_cost(rules, 2 * origin + 1, 2 * destination)
            barred = origin == destination or (bound and price != FIXED)
            costs[origin, destination] = np.inf if barred else 0.0 if bound else price
    return costs
