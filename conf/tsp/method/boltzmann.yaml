# A Boltzmann machine of n-squared binary neurons.
name: boltzmann
