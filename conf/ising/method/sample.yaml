# Boltzmann samples, observables and log Z.
name: sample
