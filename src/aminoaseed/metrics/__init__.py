"""Metrics that training and the benchmark share, and their bootstrap intervals."""
