# A transiently chaotic network of n-squared neurons.
name: chaotic
