description: Each of the probe's learning rates separately.
name: laptop-learning-rates
method: grid
metric: {name: bench/validation, goal: maximize}
parameters:
  probe.learning_rates:
    values: [[0.1], [0.01], [1.0e-3], [1.0e-4], [1.0e-5]]
command:
  - ${env}
  - ${interpreter}
  - -m
  - aminoaseed
  - bench
  - ${envvar:SUITE}
  - --only=effectiveness
  - controls=false
  - tokenizer=compact
  - ${args_no_hyphens}
