"""What each column is, and why. No code outside this package reads a meaning into a heading."""
