"""Data that is read in pieces, each of which leaves small tables that add up."""
