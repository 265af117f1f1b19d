"""Dataset → Figure."""
