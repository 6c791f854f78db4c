"""Encoding and decoding of many files, and sharded jobs."""
