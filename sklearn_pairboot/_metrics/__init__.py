"""Predictions and counts to scores."""
