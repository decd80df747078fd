"""Evolution on islands, of feed-forward networks and of users' own vectors."""
