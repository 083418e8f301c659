"""The spec and the execution of each kind of experiment, independent of how results are stored."""
