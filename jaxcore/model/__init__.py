"""Every kind of classifier of images as a `Model`, and the run from images to a logit store."""
