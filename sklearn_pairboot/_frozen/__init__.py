"""The loop over fixed predictions, and the questions that need their rows."""
