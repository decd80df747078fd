"""Comparing finished runs: from folders or MLflow, to a ranking, to a report."""
