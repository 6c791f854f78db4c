"""Precomputed data for the figures of a report."""
