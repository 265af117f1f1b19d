"""The parts of scripts/try_slurm.py."""
