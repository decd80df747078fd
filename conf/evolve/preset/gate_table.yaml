# The 18 reference settings of the textbook GA on OR, AND and XOR, each until its reference error.
method: classic
method.precision: float64
runs:
  - {gate: or, method.generations: 100, method.population: 200, method.mutation: 0.1, method.crossover: 0.1, stop.target: 0.45}
  - {gate: or, method.generations: 500, method.population: 500, method.mutation: 0.2, method.crossover: 0.3, stop.target: 0.37}
  - {gate: or, method.generations: 1500, method.population: 800, method.mutation: 0.4, method.crossover: 0.5, stop.target: 5.0e-21}
  - {gate: or, method.generations: 100000, method.population: 5000, method.mutation: 0.4, method.crossover: 0.5, stop.target: 5.0e-21}
  - {gate: or, method.generations: 500000000, method.population: 400, method.mutation: 0.1, method.crossover: 0.25, stop.target: 0.048}
  - {gate: or, method.generations: 100000000, method.population: 50000, method.mutation: 0.2, method.crossover: 0.5, stop.target: 0.00036}
  - {gate: and, method.generations: 100, method.population: 100, method.mutation: 0.1, method.crossover: 0.25, stop.target: 0.23}
  - {gate: and, method.generations: 500, method.population: 300, method.mutation: 0.2, method.crossover: 0.25, stop.target: 0.006}
  - {gate: and, method.generations: 2000, method.population: 900, method.mutation: 0.4, method.crossover: 0.5, stop.target: 0.108}
  - {gate: and, method.generations: 5000, method.population: 2000, method.mutation: 0.2, method.crossover: 0.5, stop.target: 8.66e-21}
  - {gate: and, method.generations: 500000, method.population: 20000, method.mutation: 0.3, method.crossover: 0.2, stop.target: 7.28e-16}
  - {gate: and, method.generations: 90000, method.population: 2000, method.mutation: 0.05, method.crossover: 0.35, stop.target: 0.00063}
  - {gate: xor, method.generations: 150, method.population: 100, method.mutation: 0.1, method.crossover: 0.2, stop.target: 0.433}
  - {gate: xor, method.generations: 500, method.population: 300, method.mutation: 0.3, method.crossover: 0.35, stop.target: 7.07e-21}
  - {gate: xor, method.generations: 1200, method.population: 500, method.mutation: 0.009, method.crossover: 0.6, stop.target: 7.07e-21}
  - {gate: xor, method.generations: 100000, method.population: 10000, method.mutation: 0.122, method.crossover: 0.37, stop.target: 1.748e-06}
  - {gate: xor, method.generations: 500000, method.population: 40000, method.mutation: 0.1, method.crossover: 0.9, stop.target: 7.13e-06}
  - {gate: xor, method.generations: 48909, method.population: 400, method.mutation: 0.39, method.crossover: 0.7, stop.target: 1.53e-11}
