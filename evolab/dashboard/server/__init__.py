"""The server layer around the pages: authentication and lifespan tasks."""
