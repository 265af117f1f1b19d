"""A config file → checked studies."""
