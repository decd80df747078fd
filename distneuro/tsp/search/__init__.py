"""The searches that keep a tour valid: thermal replicas, kicks, and islands that cross tours."""
