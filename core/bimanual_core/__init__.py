"""The nouns of the pipeline, their files, geometry, hand models and metrics."""
