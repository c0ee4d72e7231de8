"""What to fix first: slices that fail, confused classes, suspect labels, and what a retrain changed."""
