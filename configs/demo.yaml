# The design of `backbone`, small enough for `aminoaseed demo` to train in under a minute.
extends: backbone
data:
  batch_size: 6
  crop: 192
model:
  encoder: {width: 64, blocks: 3, options: {shift_fraction: 0.0}}
  quantizer: {target: reparameterized, codes: 1024, width: 4}
  decoder: {width: 64, blocks: 4, options: {refinement_blocks: 2}}
  token_replacement: 0.0
loss:
  commitment: 1.0
optimizer:
  lr: 1.0e-2
  warmup_fraction: 0.05
trainer:
  devices: 1
  max_steps: 400
  log_every_n_steps: 5
