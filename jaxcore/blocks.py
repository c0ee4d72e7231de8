"""Run a row-wise routine over logits in blocks of one shape: one compilation, and bounded memory."""
