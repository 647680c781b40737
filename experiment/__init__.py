"""Running a session: tasks, the frame loop, devices, the log and the virtual participant."""
