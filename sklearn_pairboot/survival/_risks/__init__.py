"""Each model's risks, from tables or estimators."""
