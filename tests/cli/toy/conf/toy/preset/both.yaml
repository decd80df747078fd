# Both methods, on two seeds.
seed: range(2)
stop: {rounds: 3}
runs:
  - {method: few, method.draws: 7}
  - method: many
