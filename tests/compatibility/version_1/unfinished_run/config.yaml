name: small
run_dir: unfinished_run
seed: 1234
validate_every: 2000
checkpoint_minutes: 2.0
checkpoint_every: 10
flop_budget: null
data:
  path: training
  batch_size: 2
  global_batch_size: null
  crop: 32
  validation_crop: 48
  workers: 0
  fraction: 1.0
  prepare:
    min_length: 21
    max_composition: 0.2
    paper_rules: false
    max_length: null
    deposited_before: null
    max_resolution: null
    chains: null
    split: null
    validation_fraction: 0.1
    split_seed: 42
model:
  encoder:
    target: geometric
    width: 16
    heads: 2
    blocks: 2
    neighbours: 16
    options: {}
  quantizer:
    target: reparameterized
    codes: 32
    width: 8
    options: {}
  decoder:
    target: transformer
    width: 16
    heads: 2
    blocks: 1
    options: {}
  pair_width: 8
  geometry_codes: 0
loss:
  distance: 1.0
  direction: 1.0
  binned_distance: 1.0
  binned_direction: 1.0
  inverse_folding: 1.0
  composition: 1.0
  shape: 1.0
  burial: 1.0
  mobility: 1.0
  contacts: 1.0
  spread: 1.0
  commitment: 0.25
  quantization: 1.0
optimizer:
  lr: 0.003
  betas:
  - 0.9
  - 0.98
  weight_decay: 0.01
  warmup_fraction: 0.05
  min_lr_fraction: 0.1
bench:
  suite: null
  only: null
  options: {}
wandb:
  enabled: false
  project: aminoaseed
  entity: null
  offline: false
trainer:
  strategy: auto
  max_steps: 20
  gradient_clip_val: 1.0
  precision: 32-true
  accelerator: cpu
  log_every_n_steps: 5
