# Which interval's cooling rate decides the quality of a Boltzmann machine's tours?
example: ten
method: boltzmann
method.update: single
method.weights: strict
method.hot: 2.7 # twice the mean bias of the ten cities
method.starts: 500
parts: 1
runs:
  - method.rates: [0.97, 0.985, 0.995]
  - method.rates: [0.99, 0.985, 0.995]
  - method.rates: [0.93, 0.985, 0.995]
  - method.rates: [0.97, 0.999, 0.995]
  - method.rates: [0.97, 0.97, 0.995]
  - method.rates: [0.97, 0.985, 0.95]
  - method.rates: [0.97, 0.985, 0.999]
  - method.rates: [0.97, 0.985, 0.9999]
