"""Decoding, sampling and encoding of images, sound and video."""
