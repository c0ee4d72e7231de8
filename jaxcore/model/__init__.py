"""ResNet50: its definition, weights and inference, and the run from images to a logit store."""
