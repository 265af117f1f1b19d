# Studies of your own code and data. `gpexp run` runs the Python files that are named here.

experiments:
  sums:
    function: sums.py:run           # any function, over any grid
    grid: {law: [normal, exponential], n: [4, 16, 64]}
    arguments: {level: 0.95}
    repeats: 200

custom:
  problems:
    ar1: problems.py:ar1            # no exact answer, so it gets a long reference run
    maximum: problems.py:maximum    # with limits and an exact answer
    assets: {cov: data/assets.csv, mean: 0.05, lower: -0.2, upper: .inf}  # that none loses a fifth
  estimators:
    ghk: estimators.py:ghk
  classifiers:
    forest: classifiers.py:forest

orthant:
  mine:
    problem: [ar1, maximum, assets]
    dimension: 10                   # of the functions; a file has its own
    estimator: [ghk, scipy, auto]
    samples: [256, 1024, 4096]
    trials: 20                      # raise it later, and only the new ones are computed

classification:
  mine:
    dataset: wdbc
    classifier: [forest, logistic]
    folds: 3
