"""What is wrong, or worth knowing. Each kind of problem is a subclass of `Finding`, listed in `kinds`."""
