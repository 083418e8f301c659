"""The dialogs that start jobs."""
