"""Structure search: the index, the prefilter, alignment, E-values and hits."""
