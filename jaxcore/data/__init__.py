"""Labelled images and logits: list, decode, split, read and write."""
