"""Exports, run directories and conversion of published checkpoints."""
