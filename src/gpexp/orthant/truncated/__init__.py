"""The Gaussian inside a box or a polytope: its moments, and draws from it."""
