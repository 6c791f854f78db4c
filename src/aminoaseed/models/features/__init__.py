"""Geometric input features."""
