description: The number of codes against their width, at K x D = 2^19.
name: paper-codebook
method: grid
metric: {name: bench/validation, goal: maximize}
parameters:
  model.quantizer.target:
    values: [reparameterized, vanilla]
  model.quantizer:
    values:
      - {codes: 64, width: 8192}
      - {codes: 128, width: 4096}
      - {codes: 256, width: 2048}
      - {codes: 512, width: 1024}
      - {codes: 1024, width: 512}
      - {codes: 2048, width: 256}
      - {codes: 4096, width: 128}
      - {codes: 8192, width: 64}
      - {codes: 16384, width: 32}
      - {codes: 32768, width: 16}
      - {codes: 65536, width: 8}
      - {codes: 131072, width: 4}
      - {codes: 262144, width: 2}
      - {codes: 524288, width: 1}
  flop_budget:
    values: [1.0e+18, 3.0e+18, 1.0e+19]
command:
  - ${env}
  - ${interpreter}
  - -m
  - aminoaseed.fit
  - --config
  - paper
  - data.path=${envvar:STRUCTURES}
  - bench.suite=${envvar:SUITE}
  - ${args_no_hyphens}
