# Does neural gas organise faster and better than a Kohonen map? Both learn online from random rows, in 1 to 16 passes.
parts: 1
seed: range(3)
method.passes: [1, 4, 16]
runs:
  - method: online
  - {method: som, method.online: true, method.init: random}
  - {method: som, method.online: true, method.init: random, method.sigma_end: 0.1}
  - method: wta
