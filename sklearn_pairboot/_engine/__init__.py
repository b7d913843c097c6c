"""The loops that turn resamples into replicates."""
