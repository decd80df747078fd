"""`distneuro tsp`."""

from dataclasses import fields

from distneuro.engine.method import Method
from distneuro.settings import Settings
from distneuro.tsp.example import random_cities, ten_cities
from distneuro.tsp.load import load_instance
from distneuro.tsp.methods import build
from distneuro.tsp.result import TspResult
from distneuro.tsp.settings import EXAMPLE_CITIES, TspKeys


def prepare(keys: TspKeys, settings: Settings) -> Method[TspResult]:
    options = {each.name: getattr(keys, each.name) for each in fields(TspKeys)}
    source, example, count = map(options.pop, ("input", "example", "cities"))
    if source is None and keys.matrix is None:
        source = ten_cities() if example == "ten" else random_cities(count or EXAMPLE_CITIES)
    return build(load_instance(source, **options), settings)
