"""Which examples count: copies, leaks, related examples, and a reviewer's corrections."""
