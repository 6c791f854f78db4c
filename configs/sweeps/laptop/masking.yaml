description: A growing fraction of the tokens is masked.
name: laptop-masking
method: grid
metric: {name: bench/validation, goal: maximize}
parameters:
  tokenizer:
    values: [compact, amino-acid]
  mask:
    values: [0, 0.3, 0.6, 0.9]
command:
  - ${env}
  - ${interpreter}
  - -m
  - aminoaseed
  - bench
  - ${envvar:SUITE}
  - --only=effectiveness
  - controls=false
  - ${args_no_hyphens}
