"""Compilation and CUDA graphs. Both only change the speed of a computation."""
