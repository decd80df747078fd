"""Replica exchange for any problem: the ladder, its swaps, its tuning and its diagnostics."""
