# Do random groups of ten neurons reach a tour in fewer steps than single neurons, and in fewer updates?
example: ten
method: boltzmann
method.weights: strict
method.hot: 2.7 # twice the mean bias of the ten cities
method.draws: 1
method.still: 500
method.starts: 500
parts: 1
runs:
  - {method.update: single, method.rates: [0.97, 0.985, 0.995]}
  - {method.update: random_groups, method.rates: [0.97, 0.985, 0.995]}
  - {method.update: single, method.rates: [0.97, 0.985, 0.999]}
  - {method.update: random_groups, method.rates: [0.97, 0.985, 0.999]}
