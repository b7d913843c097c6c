"""Fitting the models again in every resample."""
