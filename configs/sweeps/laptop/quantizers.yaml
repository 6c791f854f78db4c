description: "The four quantizers: AminoAseed, VanillaVQ, finite scalar quantization and an EMA codebook."
name: laptop-quantizers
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
  - small
  - data.path=${envvar:STRUCTURES}
  - ${args_no_hyphens}
