"""Loading of runs, results and sweeps."""
