# A continuous Hopfield network of n-squared neurons.
name: hopfield
