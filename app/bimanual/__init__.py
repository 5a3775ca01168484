"""Turn a two-handed human demonstration into a robot trajectory that is proven in physics."""
