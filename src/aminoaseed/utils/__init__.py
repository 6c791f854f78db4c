"""Helpers that every package may use: files, hashing, configuration, console, devices, ranks and tables."""
