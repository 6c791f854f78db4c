# The tokenizer of `aminoaseed search`. It needs data.alignments; docs/search.md is its model card.
validate_every: 500
checkpoint_minutes: 2
data:
  batch_size: 64
  global_batch_size: null
  crop: 320
  validation_crop: 320
  workers: 1
model:
  encoder:
    target: spherical
    width: 160
    blocks: 4
    neighbours: 20
    options: {noise: 0.25}
  quantizer: {target: residual_ema, codes: 1024, width: 32}
  decoder: {target: contrastive}
loss:
  background: 0.3
optimizer:
  name: muon
  schedule: linear
  lr: 3.0e-3
  weight_decay: 0.1
  warmup_fraction: 0.03
  min_lr_fraction: 0.0
trainer:
  strategy: auto
  max_steps: 5000
