description: A growing fraction of the tokens is masked.
name: paper-masking
method: grid
metric: {name: bench/validation, goal: maximize}
parameters:
  tokenizer:
    values: [compact, 3di, amino-acid]
  mask:
    values: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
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
  - ${args_no_hyphens}
