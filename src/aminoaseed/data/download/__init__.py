"""Download structures, datasets and weights. Nothing here runs unless the user requests a download."""
