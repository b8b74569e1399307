"""The fast samplers: one driver, the blocks that sweeps share, and a module for each sweep."""
