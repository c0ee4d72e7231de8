"""From a dataset to every figure about it: the split, each method's audit, and advice."""
