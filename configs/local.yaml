# A tokenizer whose features and targets do not depend on the whole chain. No weights of it ship: see docs/models.md.
validate_every: 2000
checkpoint_minutes: 2
data:
  batch_size: 64
  global_batch_size: null
  crop: 512
model:
  encoder: {target: graph, width: 176, blocks: 3, neighbours: 20, options: {sees_chain: false, noise: 0.1}}
  quantizer: {target: embedded, codes: 4096, width: 32}
  decoder: {target: neighborhood, width: 256, blocks: 1}
  geometry_codes: 512
  export_dtype: float16
loss:
  inverse_folding: 1.5
  composition: 3.0
  torsions: 1.0
  density: 2.0
  pockets: 1.0
  contacts: 1.0
  termini: 0.3
  chain_identity: 0.0
optimizer:
  name: muon
  lr: 3.0e-3
  weight_decay: 0.05
  schedule: linear
  warmup_fraction: 0.02
  min_lr_fraction: 0.0
trainer:
  strategy: auto
  max_steps: 8000
