"""The operator's windows. They run the same commands as a terminal would, as child processes."""
