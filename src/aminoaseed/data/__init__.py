"""Prepared stores, splits, batches and DataModules."""
