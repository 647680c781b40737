"""The hardware, behind the small interfaces of `base`. Each has a real and a simulated form."""
