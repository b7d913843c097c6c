"""From a fitted comparison to the numbers of each plot."""
