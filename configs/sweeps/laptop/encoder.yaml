description: Encoder size under FLOP budgets, with the codebook and decoder fixed.
name: laptop-encoder
method: grid
metric: {name: validation/loss, goal: minimize}
parameters:
  flop_budget:
    values: [3.0e+11, 1.0e+12, 3.0e+12]
  model.encoder.width:
    values: [16, 48, 128, 384]
command:
  - ${env}
  - ${interpreter}
  - -m
  - aminoaseed.fit
  - --config
  - small
  - data.path=${envvar:STRUCTURES}
  - ${args_no_hyphens}
