"""What frozen and refitted runs have in common."""
