"""Benchmark suites, label tables and the StructTokenBench release."""
