# Thermal replicas feed islands that recombine tours by edge assembly crossover.
name: hybrid
