description: The fraction of the training chains, at a fixed number of steps.
name: laptop-data
method: grid
metric: {name: validation/loss, goal: minimize}
parameters:
  data.fraction:
    values: [0.002, 0.02, 1.0]
command:
  - ${env}
  - ${interpreter}
  - -m
  - aminoaseed.fit
  - --config
  - small
  - data.path=${envvar:STRUCTURES}
  - trainer.max_steps=400
  - ${args_no_hyphens}
