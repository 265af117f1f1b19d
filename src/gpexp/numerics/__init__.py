"""Compiled loops, the normal on an interval, quasi-random points and threads: one of each."""
