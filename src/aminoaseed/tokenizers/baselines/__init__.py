"""Baseline tokenizers and controls."""
