"""Reading tables and arrays: outputs, labels and class names. `schema` says what each column is."""
