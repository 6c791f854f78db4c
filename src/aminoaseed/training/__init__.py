"""Runs: configuration, strategies, checkpoints and logs around Lightning's Trainer."""
