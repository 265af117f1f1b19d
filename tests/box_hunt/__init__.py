"""Random boxes with known answers, and the judging of gpexp on them; shared with benchmarks/."""
