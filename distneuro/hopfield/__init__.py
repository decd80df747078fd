"""Hopfield networks, discrete and continuous, and the associative memory that the discrete one makes."""
