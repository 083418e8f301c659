"""The data directory: its database, locks and content-addressed files."""
