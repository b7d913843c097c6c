"""Early stopping for the boosters of other packages, none of which is imported."""
