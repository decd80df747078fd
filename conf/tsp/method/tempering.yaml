# Replica exchange between Boltzmann machines that are kept on valid tours.
name: tempering
