"""A cross-validation that the user has run, to the study that refitting would have made."""
