"""One training run, from its spec to a published model."""
