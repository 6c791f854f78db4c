"""The `Chain` type, its geometry, and the files that hold it."""
