"""The one way that text files and tables are read, and CSV files written."""
