"""The eigenvalues of a kernel under a law of inputs."""
