"""Vector quantisation on shards of rows: neural gas, winner-takes-all and Kohonen maps."""
