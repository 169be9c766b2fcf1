"""From a model's folder, and nothing else, to scores."""
