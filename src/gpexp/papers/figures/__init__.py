"""Dataset → a published figure or table."""
