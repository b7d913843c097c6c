"""A result to displays. Each keeps its numbers, and draws them when asked."""
