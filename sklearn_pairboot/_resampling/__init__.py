"""Units, strata, blocks and seeds to batches of counts."""
