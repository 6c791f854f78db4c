description: Encoder size under FLOP budgets, with the codebook and decoder fixed.
name: paper-encoder
method: grid
metric: {name: validation/loss, goal: minimize}
parameters:
  model.quantizer.target:
    values: [reparameterized, vanilla]
  flop_budget:
    values: [3.0e+17, 1.0e+18, 3.0e+18, 1.0e+19, 3.0e+19]
  model.encoder:
    values:
      - {width: 32, blocks: 1}
      - {width: 64, blocks: 2}
      - {width: 128, blocks: 2}
      - {width: 256, blocks: 2}
      - {width: 512, blocks: 2}
      - {width: 512, blocks: 4}
      - {width: 1024, blocks: 2}
      - {width: 1024, blocks: 4}
      - {width: 2048, blocks: 2}
command:
  - ${env}
  - ${interpreter}
  - -m
  - aminoaseed.fit
  - --config
  - paper
  - data.path=${envvar:STRUCTURES}
  - model.quantizer.codes=4096
  - model.quantizer.width=128
  - ${args_no_hyphens}
