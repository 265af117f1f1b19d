# Each cell is a Slurm job, with threads, memory and run time from its size. See docs/slurm.md.
# To name an account or a partition: --default-resources slurm_account=NAME slurm_partition=NAME
executor: slurm
jobs: 100              # in the queue at once
cores: 16              # the most that one job asks for
local-cores: 2         # for gathering and drawing, on the submitting machine
group-components:
  small: 32            # cells of under half a minute share a job
resources:
  turn: 1              # and take turns in it, so it asks for one core and the sum of their times
set-resource-scopes:
  turn: local
retries: 3             # each with twice the time or memory, whichever ran out
latency-wait: 60
scheduler: greedy
keep-going: true
