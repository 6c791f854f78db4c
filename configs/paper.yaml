# AminoAseed as published: 140M parameters, 8 GPUs. Keys that are not here default to the paper's values too;
# `python -m aminoaseed.fit --print-config` shows them all.
validate_every: 2000
data:
  batch_size: 4
  global_batch_size: 32
trainer:
  strategy: deepspeed_stage_2
  max_steps: 108530
  gradient_clip_val: 1.0
  precision: 32-true
