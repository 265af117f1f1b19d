# Every rule and every figure on a tiny grid. Run it in a directory of its own, or its studies replace
# the published config's: gpexp run --configfile config/quick.yaml --directory quick

learning_curves:
  figure1: {kernel: rbf, lengthscale: 0.1, noise_variance: [0.1, 1.0], n: 100, draws: 10}
  figure2: {kernel: rbf, dimension: [2, 5], noise_variance: 1.0, n: 100, draws: 10}
  full_grid: {kernel: [bessel2, rbf], dimension: [1, 2], noise_variance: [0.1, 1.0], n: 100, draws: 10}
  million: {kernel: rbf, noise_variance: 1.0, n: 3000, sizes: [1, 30, 300, 3000], draws: 4}
  bessel_million: {kernel: [bessel1, bessel2], noise_variance: 1.0, n: [1, 30, 300], draws: 4}
  smooth_on_rough: &rough {kernel: rbf, noise_variance: 0.1, true_kernel: bessel1, n: [1, 10], draws: 4}
  overfitting: {<<: *rough, noise_variance: 0.01, true_noise_variance: 0.1}
  narrow_training: &other {kernel: rbf, noise_variance: 0.1, n: 20, draws: 10, training_inputs: {cov: 0.25}}
  wide_training: {<<: *other, training_inputs: {low: -5, high: 5}}
  autoregressive: {<<: *other, training_inputs: {autocorrelation: 0.9}}
  latin_hypercube: {<<: *other, training_inputs: {latin_hypercube: true}}

designs:
  fixed: {kernel: rbf, noise_variance: 0.1, design: [random, repeated], n: 20, draws: 2}

orthant:
  mse_samples:
    problem: [equicorrelated, alternating]
    dimension: 20
    estimator: [monte_carlo, integ]
    samples: [100, 1000]
    trials: 10
  mse_dimension:
    problem: identity
    dimension: [3, 10, 30]
    estimator: [monte_carlo, integ]
    samples: 1000
    trials: 10
  example_20: {problem: alternating, dimension: 20, estimator: [monte_carlo, integ], samples: 1000, trials: 10}
  identity_100: {problem: identity, dimension: 100, estimator: [monte_carlo, integ], samples: 1000, trials: 10}
  estimators:
    problem: random_walk
    dimension: 10
    estimator: [integ, auto, ep, series]
    samples: 1024
    trials: 10
  edges: {problem: [near_one, singular], dimension: 10, estimator: [genz, auto], samples: 1024, trials: 10}

ground_truth:
  markov_probit: {dimension: 30, estimator: [auto, ep], samples: 512, trials: 2}

evidence:
  wdbc: {dataset: wdbc, estimator: ep, alpha: [0.01, 0.1], beta: [1, 10]}

classification:
  comparison: {dataset: wdbc, classifier: [gp_ep, lda, naive_bayes], folds: 2}
  kuss_rasmussen: {dataset: wdbc, classifier: gp_ep, folds: 2}
