# Storkey's rule, which learns one pattern at a time.
name: storkey
