"""Export formats of a result: JSON, CSV, HTML and LaTeX."""
