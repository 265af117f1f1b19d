"""What only the two sources need: their figures, tables and claims."""
