# Replica exchange, with each replica in a SIMD lane.
name: tempering
