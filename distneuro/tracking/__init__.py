"""What is kept of a run: its folder and its MLflow record; and the comparison of such records."""
