# Islands of CMA-ES and of the genetic algorithm in turn.
name: mixed
