# Hebb's rule, which holds about 0.138 random patterns for each neuron.
name: hebb
