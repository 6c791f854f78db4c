# The paper's encoder and reparameterized codebook, with a decoder, a loss and an optimizer that learn on one core.
validate_every: 2000
checkpoint_minutes: 2
data:
  batch_size: 8
  global_batch_size: null
  crop: 96
model:
  encoder:
    width: 64
    heads: 16
    blocks: 1
    neighbours: 24
    options: {use_residue_numbers: false}
  quantizer: {codes: 16384, width: 4}
  decoder:
    target: relative_frame
    width: 128
    heads: 4
    blocks: 2
    options: {losses: [fape, local_fape]}
  pair_width: 32
loss:
  commitment: 1.0
  local_fape: 0.5
optimizer:
  name: muon
  lr: 4.0e-3
  schedule: linear
  warmup_fraction: 0.02
  min_lr_fraction: 0.0
trainer:
  strategy: auto
  max_steps: 8000
