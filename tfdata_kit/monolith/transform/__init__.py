"""`Transform` objects, and the dataset that runs them."""
