"""Decoding videos and images, choosing their frames, and the workers that do it."""
