"""Set aside what would flatter an audit: copies, training examples, and examples that calibrated."""
