"""What the samplers share: sites, proposals, the order of the variables, and draws."""
