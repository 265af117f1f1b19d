"""The work behind the commands that do not run the pipeline."""
