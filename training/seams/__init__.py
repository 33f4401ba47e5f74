"""Training for the network that mends the seam along a relit shadow."""
