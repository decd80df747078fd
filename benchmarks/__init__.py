"""The product and its peers, side by side. Run each module with `python -m benchmarks.NAME`."""
