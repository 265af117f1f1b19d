"""The marginal likelihood over a kernel's two parameters."""
