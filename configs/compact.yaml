# The shipped tokenizer. docs/compact.md is its model card.
validate_every: 500
checkpoint_minutes: 2
data:
  batch_size: 64
  global_batch_size: null
  crop: 512
model:
  encoder: {target: graph, width: 160, blocks: 4, neighbours: 20}
  quantizer: {target: residual, codes: 2048, width: 32}
  decoder: {target: residue, width: 192, blocks: 2}
  geometry_codes: 512
loss:
  inverse_folding: 1.5
  composition: 3.0
  shape: 2.0
  burial: 2.0
  mobility: 3.0
  contacts: 2.5
optimizer:
  lr: 3.0e-3
  weight_decay: 0.05
  warmup_fraction: 0.02
  min_lr_fraction: 0.02
trainer:
  strategy: auto
  max_steps: 4000
