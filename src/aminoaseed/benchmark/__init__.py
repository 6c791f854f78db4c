"""StructTokenBench: the runner, its protocols, the evaluators and the probe."""
