"""Reading tables and arrays: outputs, labels and class names."""
