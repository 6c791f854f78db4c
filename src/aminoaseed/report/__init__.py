"""Runs, sweeps and benchmark results as an HTML page, a Markdown or LaTeX table, or terminal text."""
