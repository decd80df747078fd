"""Compiled code: decorators, their cache, SIMD and shared routines. Only here are numba's internals used."""
