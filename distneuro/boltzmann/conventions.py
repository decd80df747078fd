"""What a model's coefficients mean. Signs and variables differ from field to field."""

from typing import NamedTuple


class Convention(NamedTuple):
    objective_name: str
    formula: str
    values: tuple[int, int]
    """What a variable may be. Kernels work on spins, where -1 stands for the first and +1 for the second."""
    sense: str


SPINS, BITS = (-1, 1), (0, 1)
CONVENTIONS = {
    "ising": Convention("energy", "sum h_i s_i + sum J_ij s_i s_j", SPINS, "min"),
    "physics": Convention("energy", "-sum h_i s_i - sum J_ij s_i s_j", SPINS, "min"),
    "qubo": Convention("objective", "sum Q_ii x_i + sum Q_ij x_i x_j", BITS, "min"),
    "maxcut": Convention("cut", "sum w_ij (1 - s_i s_j) / 2", SPINS, "max"),
}
SENSES = ("min", "max")
