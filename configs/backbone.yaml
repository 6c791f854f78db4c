# The shipped tokenizer whose ids decode to a structure. docs/backbone.md is its model card.
validate_every: 3000
checkpoint_minutes: 2
data:
  batch_size: 8
  global_batch_size: null
  crop: 1024
model:
  encoder: {target: positional, width: 96, blocks: 5}
  quantizer: {target: fsq, codes: 4096, width: 4}
  decoder: {target: positional, width: 96, blocks: 5}
  token_replacement: 0.02
  export_dtype: float16
loss:
  coordinates: 2.0
  chain_rmsd: 1.0
  peptide: 0.5
  estimate: 0.5
  coarse: 0.2
optimizer:
  name: muon
  lr: 8.0e-3
  schedule: linear
  warmup_fraction: 0.01
  min_lr_fraction: 0.0
trainer:
  strategy: auto
  max_steps: 9000
