"""How much data is needed: sample sizes and pilots."""
