"""File formats that the benchmark, training and sweeps write and the report reads. None imports torch."""
