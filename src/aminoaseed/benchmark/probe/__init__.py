"""The probe: a two-layer MLP that predicts labels from a tokenizer's frozen features."""
