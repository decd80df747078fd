# How often are Hopfield and Tank's tours valid, and optimal, with the constants of 1985 and with the remedies?
example: ten
method: hopfield
method.starts: 500
parts: 1
runs:
  - {method.energy: hopfield_tank, method.a: 500, method.c: 200, method.d: 500, method.activity: 15}
  - {method.energy: hopfield_tank, method.a: 500, method.c: 200, method.d: 600, method.activity: 15}
  - {method.energy: hopfield_tank, method.a: 500, method.c: 200, method.d: 500, method.activity: 12}
  - {method.units: sigmoid, method.d: 1, method.steps: 1000}
  - {method.units: softmax, method.d: 1, method.steps: 1000}
  - {method: chaotic, method.d: 1, method.decay: 0.005}
