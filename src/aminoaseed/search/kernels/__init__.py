"""Compiled kernels of search, and the array layouts that they read."""
