"""W&B sweep files, run on this machine or through W&B."""
