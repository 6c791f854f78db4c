description: The number of codes against their width, at K x D = 2^14.
name: laptop-codebook
method: grid
metric: {name: bench/validation, goal: maximize}
parameters:
  model.quantizer:
    values:
      - {codes: 64, width: 256}
      - {codes: 256, width: 64}
      - {codes: 1024, width: 16}
      - {codes: 4096, width: 4}
  model.quantizer.target:
    values: [reparameterized, vanilla]
command:
  - ${env}
  - ${interpreter}
  - -m
  - aminoaseed.fit
  - --config
  - small
  - data.path=${envvar:STRUCTURES}
  - trainer.max_steps=2000
  - bench.suite=${envvar:SUITE}
  - bench.only=[effectiveness,utilization]
  - ${args_no_hyphens}
