"""Parallel tempering, genetic islands and neural gas. Each name's module is imported when the name is first used."""

import importlib
import logging
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "UserError": "errors",
    "Stop": "engine.stop",
    "Observer": "engine.observer",
    "Result": "engine.result",
    "RunFolder": "tracking.folder",
    "MlflowLogger": "tracking.logger",
    "solve_tsp": "tsp.api",
    "HopfieldMemory": "hopfield.memory",
    "IsingModel": "boltzmann.model",
    "solve_ising": "boltzmann.api",
    "sample_ising": "boltzmann.api",
    "evolve_network": "evolve.api",
    "evolve_vector": "evolve.api",
    "Network": "evolve.network",
    "EvolvedClassifier": "evolve.estimators",
    "EvolvedRegressor": "evolve.estimators",
    "NeuralGas": "gas.estimators",
    "SelfOrganizingMap": "gas.estimators",
    "temper": "tempering.api",
}
__all__ = list(_HOMES)

logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
