# Sharded batch neural gas, with moves of the least useful prototypes.
name: batch
