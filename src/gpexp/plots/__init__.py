"""The look that all figures share, and the plots of `gpexp curve`."""
