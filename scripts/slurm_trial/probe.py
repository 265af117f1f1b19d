"""The trial's `custom:` estimator. In a batch job it notes each call, and takes the time and memory that it
is told to; its numbers do not depend on either."""

import json
import os
import socket
import time

import numpy as np

_made = set()


def experiment(size, rng):
    return {"total": rng.normal(size=size).sum()}


def probe(cov, lower, upper, samples, rng):
    orders = json.loads(os.environ.get("TRIAL_ORDERS", "{}")).get(str(samples))
    trial = repr((samples, rng.bit_generator.state))  # a process's first is made twice, to time it
    if orders is not None and "SLURM_JOB_ID" in os.environ and trial not in _made:
        _made.add(trial)
        note = [socket.gethostname(), os.environ["SLURM_JOB_ID"], samples, os.path.isdir(orders["project"])]
        with open(orders["notes"], "a") as file:
            print(json.dumps(note), file=file)
        ballast = np.ones(orders.get("megabytes", 0) * 2**17)
        time.sleep(orders.get("seconds", 0))
        del ballast
    points = rng.multivariate_normal(np.zeros(len(cov)), cov, samples)
    return np.log(((lower <= points) & (points <= upper)).all(axis=1).mean())
