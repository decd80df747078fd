"""What moves need of a tour, for both of its forms."""

from distneuro.tsp.search import splices, tours
from distneuro.tsp.search.by_class import by_class
from distneuro.tsp.search.casts import signed, unsigned
from distneuro.tsp.search.splices import Splices
from distneuro.tsp.search.tours import Tour, reverse

AnyTour = Tour | Splices


def _place(tour: Tour, city: int) -> int:
    return signed(tour.position[unsigned(city)])


def _reverse_path(tour: Tour, first: int, last: int) -> int:
    return reverse(tour.order, tour.position, place(tour, first), place(tour, last))


def _leave(tour: Tour) -> None:
    pass


place = by_class({Tour: _place, Splices: splices.place})
beside = by_class({Tour: tours.beside, Splices: splices.beside})
reverse_path = by_class({Tour: _reverse_path, Splices: splices.reverse_path}, inline=False)
take_up = by_class({Tour: _leave, Splices: splices.divide}, inline=False)
"""A kernel calls this before it walks a tour."""
put_down = by_class({Tour: _leave, Splices: splices.flatten}, inline=False)
"""And this afterwards, so that `order` and `position` are the tour."""
