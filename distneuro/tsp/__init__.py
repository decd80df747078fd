"""The travelling salesman problem: instances, their files, and the searches for tours."""
