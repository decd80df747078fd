"""Boltzmann machines of any shape: Ising, QUBO and Max-Cut models, solved and sampled."""
