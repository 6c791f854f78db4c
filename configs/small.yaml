# The paper's design, sized for a laptop.
validate_every: 2000
checkpoint_minutes: 2
data:
  batch_size: 4
  global_batch_size: null
  crop: 128
model:
  encoder: {width: 96, heads: 8}
  quantizer: {codes: 512, width: 32}
  decoder: {width: 128, heads: 4, blocks: 4}
  pair_width: 32
optimizer:
  lr: 1.0e-3
trainer:
  strategy: auto
  max_steps: 6000
