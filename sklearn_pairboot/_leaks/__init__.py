"""Guards that keep groups on one side of every inner split."""
