"""Summaries, tables and claim checks of job results, shared by the dashboard, the CLI and the exports."""
