"""What a session is: protocol files and their schema, trial schedules, and the layout of the log."""
