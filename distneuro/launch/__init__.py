"""Sending a run to a cluster, and seeing it through there."""
