"""Users' own code and data: named in the config, tried before a run, and sent to where cells are computed."""
