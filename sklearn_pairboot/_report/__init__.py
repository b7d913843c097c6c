"""Finished tables to text and pictures."""
