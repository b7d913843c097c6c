"""Guards that keep copies and groups on one side of every inner split."""
