# A Kohonen map, from sums or (method.online=true) one row at a time.
name: som
