"""Who was followed for how long, and the weights that make up for the rest."""
