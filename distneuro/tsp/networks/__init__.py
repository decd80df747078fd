"""The TSP as a network of n-squared neurons, one for each city at each position of the tour."""
