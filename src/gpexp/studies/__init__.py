"""A study is a function over a grid. Each folder with a definition.py is a section of the config."""
