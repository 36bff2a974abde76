"""Scripts that run a Python peer in a process of its own, as its users would."""
