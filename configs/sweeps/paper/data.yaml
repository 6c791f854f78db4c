description: The fraction of the training chains, at a fixed number of steps.
name: paper-data
method: grid
metric: {name: validation/loss, goal: minimize}
parameters:
  model.quantizer.target:
    values: [reparameterized, vanilla]
  data.fraction:
    values: [0.01, 0.03, 0.1, 0.3, 1.0]
command:
  - ${env}
  - ${interpreter}
  - -m
  - aminoaseed.fit
  - --config
  - paper
  - data.path=${envvar:STRUCTURES}
  - ${args_no_hyphens}
