"""A file for each way to split the rows, with its scores, its interval and its description."""
