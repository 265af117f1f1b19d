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

  # Eqs. 14-16 where the training inputs are not independent draws from the weight. Both `inputs` and
  # `training_inputs` take {mean, cov}, {low, high}, or the path of a CSV of your own points.
  narrow_training: &other_inputs
    kernel: [bessel2, rbf]
    noise_variance: 0.1
    n: 300
    sizes: [1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300]
    training_inputs: {mean: 0.5, cov: 0.25}
  wide_training: {<<: *other_inputs, training_inputs: {low: -5, high: 5}}
  autoregressive: {<<: *other_inputs, training_inputs: {autocorrelation: 0.9}}
  latin_hypercube: {<<: *other_inputs, training_inputs: {latin_hypercube: true}}

  # Figure 1 up to a million points. A study with a target is left out of the default run: gpexp run million
  million:
    target: million
    kernel: rbf
    lengthscale: 0.1
    noise_variance: [0.1, 1.0]
    n: 1e6
    sizes: [1, 2, 3, 5, 10, 20, 30, 50, 100, 150, 200, 300, 500, 700, 1e3, 2e3, 3e3, 5e3, 1e4, 2e4, 3e4, 5e4,
            7e4, 1e5, 1.5e5, 2e5, 3e5, 5e5, 7e5, 1e6]
    draws: 30

  # The paper's modified-Bessel kernels up to a million points: gpexp run bessel
  bessel_million:
    target: bessel
    kernel: [bessel1, bessel2, bessel3]
    noise_variance: 0.1
    n: [1, 3, 10, 30, 100, 300, 1e3, 3e3, 1e4, 3e4, 1e5, 1e6]
    draws: 8

  # Wrong models, on functions as rough as Brownian motion: gpexp run mismatch
  smooth_on_rough: &rough
    target: mismatch
    kernel: [bessel1, bessel2, rbf]
    lengthscale: 0.5
    noise_variance: 0.1
    true_kernel: bessel1        # with the same lengthscale and noise, unless true_… says otherwise
    inputs: {low: -1, high: 1}
    n: [1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100, 200, 500, 1000]
    draws: 10

  # A model that expects too little noise fits the roughness, and more data can then do harm.
  overfitting:
    <<: *rough
    kernel: rbf
    lengthscale: 3
    dimension: 4
    noise_variance: [1e-7, 1e-4, 0.1]
    true_noise_variance: 0.01
    n: [1, 2, 3, 5, 7, 10, 15, 20, 25, 30, 35, 40, 50, 70, 100, 150]
    draws: 10

designs:
  # Eqs. 6 and 11-13: the pointwise error and the bounds of fixed designs within [-3, 3].
  fixed:
    kernel: [bessel2, rbf]
    lengthscale: 0.5
    noise_variance: 0.1
    design: [random, even, clustered, repeated]
    n: 200
    draws: 5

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

  # Every estimator: gpexp run estimators
  estimators:
    target: estimators
    problem: [equicorrelated, random_walk, one_factor, alternating, up_down, markov_probit]
    dimension: 100
    estimator: [monte_carlo, integ, genz, tilting, smc, auto, ep, joe, series]
    samples: [1024, 4096, 16384]
  # Error bars where P is within 1e-5 of 1, and where the covariance has a quarter of the full rank.
  edges:
    target: estimators
    problem: [near_one, singular]
    dimension: 100
    estimator: [monte_carlo, integ, genz, tilting, smc, auto]
    samples: [1024, 4096, 16384]

# The classifier: gpexp run classifier. Benchmark sets need the package's `data` extra.
ground_truth:
  # Each method's probabilities and evidence on markov_probit, where both are known exactly.
  markov_probit:
    target: classifier
    dimension: 200              # training points
    estimator: [integ, auto, smc, ep, joe, mcmc, laplace]
    samples: [1024, 8192, 65536]
    trials: 20

evidence:
  # The marginal likelihood under the kernel beta * exp(-alpha * d^2), on standardised features.
  crabs:
    target: classifier
    dataset: crabs
    estimator: [auto, ep, laplace]
    alpha: [1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3]
    beta: [0.1, 0.3, 1, 3, 10, 30, 100, 300, 1e3, 3e3, 1e4, 3e4, 1e5, 3e5, 1e6]

classification:
  # Table 1 of Kuss & Rasmussen (2005), and the exact posterior beside it.
  kuss_rasmussen:
    target: classifier
    dataset: [ionosphere, wisconsin, pima, crabs]
    classifier: [gp_laplace, gp_ep, gp]
    fit_intercept: false
    folds: 10

  # 12 classifiers on 22 sets; the longest study: gpexp run comparison
  comparison:
    target: comparison
    dataset: [appendicitis, birthwt, bupa, cm1, cowles, crabs, german, haberman, hepatitis, ionosphere,
              mammographic, mroz, oj, pc1, penguins, pima, saheart, spectf, swisslabor, titanic, wdbc, wisconsin]
    # To add your own, list its name above and say where it is:
    # files: {my_data: {path: data/my_data.csv, target: outcome}}
    classifier: [gp, logistic, lda, qda, naive_bayes, knn, svm, tree, random_forest, extra_trees,
                 gradient_boosting, mlp]
    folds: 5

  # With sizes, a study gives held-out error and log loss against the number of training rows:
  # how_many_rows: {dataset: wdbc, classifier: [gp, gp_ep, gp_laplace, logistic], sizes: [10, 30, 100, 300]}

# Any function of yours runs over a grid too; `gpexp init --custom` writes an example.
# experiments:
#   sums: {function: sums.py:run, grid: {n: [4, 16, 64]}, repeats: 200}

# The figures take any matplotlib style, by name or from a file. Changing it only redraws them.
# style: paper.mplstyle

dask:
  scheduler: local              # or the address of a running scheduler, such as tcp://127.0.0.1:8786
  # Or start workers as batch jobs, under TLS; docs/dask.md has all the keys:
  # jobqueue: {interface: ib0, jobs: 4, cores: 8, memory: 16GB, walltime: "02:00:00"}
