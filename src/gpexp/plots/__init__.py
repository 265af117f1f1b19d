"""`gpexp.plot`, the plots of the library's own results, and the look that all figures share."""
