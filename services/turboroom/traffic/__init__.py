"""Traffic for the optimizer: anything in, sorted arrivals out."""
