"""Estimators or columns to predictions in a known class order."""
