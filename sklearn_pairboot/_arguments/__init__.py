"""What the user passed, checked and put together as the problem that a run is given."""
