"""What a run ends in: one immutable result that holds no rows."""
