"""The `Report` subclasses, which select the summaries, tables, charts and exports of each job kind."""
