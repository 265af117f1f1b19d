# The published experiments. Edit them or replace them with your own: a study is a named full grid, and
# on any axis a single value stands for a list of one. Cells that studies share are computed once.

learning_curves:
  # Opper & Vivarelli (1998), Figure 1.
  figure1:
    kernel: rbf                 # rbf, or bessel<r>: Matérn with nu = r - 1/2
    lengthscale: 0.1
    dimension: 1                # inputs are drawn from N(0, I)
    noise_variance: [0.1, 1.0]
    seed: 0
    n: 1000                     # the largest training set; every smaller size comes with it
    draws: 100                  # random training sets for each cell

  # Their Figure 2.
  figure2:
    kernel: rbf
    lengthscale: 1.0
    dimension: [2, 5]
    noise_variance: 1.0
    n: 1000

  # How tight the bounds are, against noise, dimension and smoothness.
  full_grid:
    kernel: [bessel1, bessel2, bessel3, rbf]
    lengthscale: 1.0
    dimension: [1, 2, 5]
    noise_variance: [0.01, 0.1, 1.0]
    n: 1000

orthant:
  # Atiya (2011): the error of log P against the number of samples ...
  mse_samples:
    # Also: identity, one_factor, random_walk, up_down. Each problem has an exact answer.
    problem: [equicorrelated, markov_probit, alternating]
    dimension: 20
    estimator: [monte_carlo, integ]
    samples: [100, 1000, 10000, 100000]
    seed: 0
    trials: 100                 # independent estimates for each cell

  # ... and against the dimension.
  mse_dimension:
    problem: [identity, equicorrelated, up_down]
    dimension: [3, 10, 30, 100, 300, 1000]
    estimator: [monte_carlo, integ]
    samples: 1000

  # The slides' two examples. They do not give the first one's covariance; this has the same exact answer.
  example_20:
    problem: alternating
    dimension: 20
    estimator: [monte_carlo, integ]
    samples: 100000

  identity_100:
    problem: identity
    dimension: 100
    estimator: [monte_carlo, integ]
    samples: 100000

  # Every estimator. A study with a target is left out of the default run: gpexp run estimators
  estimators:
    target: estimators
    problem: [equicorrelated, random_walk, one_factor, alternating, up_down, markov_probit]
    dimension: 100
    estimator: [monte_carlo, integ, genz, tilting, smc, auto, ep, joe, series]
    samples: [1024, 4096, 16384]

dask:
  scheduler: local              # or the address of a running scheduler, such as tcp://127.0.0.1:8786
