# Simulated annealing in SIMD lanes, restarted with ever longer runs.
name: anneal
