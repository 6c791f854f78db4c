# VanillaVQ: the paper's ablation, whose codebook is trained directly.
extends: paper
model:
  quantizer:
    target: vanilla
