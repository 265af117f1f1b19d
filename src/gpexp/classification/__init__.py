"""The probit Gaussian-process classifier, whose evidence is an orthant probability (Atiya 2011)."""
