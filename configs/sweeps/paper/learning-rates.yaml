description: Each of the probe's learning rates separately.
name: paper-learning-rates
method: grid
metric: {name: bench/validation, goal: maximize}
parameters:
  probe.learning_rates:
    values: [[0.1], [0.01], [1.0e-3], [1.0e-4], [5.0e-5], [1.0e-5], [5.0e-6], [1.0e-6]]
command:
  - ${env}
  - ${interpreter}
  - -m
  - aminoaseed
  - bench
  - ${envvar:SUITE}
  - --only=effectiveness
  - controls=false
  - protocol=paper
  - tokenizer=compact
  - ${args_no_hyphens}
