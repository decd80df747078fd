"""One round loop for every method: parts work alone, then exchange a little through the driver."""
