description: "The four quantizers: AminoAseed, VanillaVQ, finite scalar quantization and an EMA codebook."
name: paper-quantizers
method: grid
metric: {name: validation/rmsd, goal: minimize}
parameters:
  model.quantizer.target:
    values: [reparameterized, vanilla, fsq, ema]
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
