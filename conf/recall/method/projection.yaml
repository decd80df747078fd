# The projection (pseudo-inverse) rule, which also holds patterns that resemble each other.
name: projection
