"""The samplers. Each yields weighted particles, from which expectations.py makes every answer."""
