custom:
  problems:
    own: {cov: [[1, 0.5], [0.5, 1]], lower: 0, log_probability: -1.0986122886681098}
learning_curves:
  learning_curves: {kernel: [rbf, periodic], noise_variance: 0.1, n: 8, draws: 2}
  wrong_model: {kernel: rbf, true_kernel: matern1/2, noise_variance: 0.1, n: [1, 5], draws: 2}
designs:
  designs: {kernel: rbf, noise_variance: 0.1, design: random, n: 5, draws: 2}
orthant:
  orthant: {problem: [own, random_walk], dimension: 2, estimator: [monte_carlo, ep], samples: 256, trials: 2}
ground_truth:
  ground_truth: {dimension: 30, estimator: ep, samples: 256, trials: 2}
evidence:
  evidence: {dataset: wdbc, estimator: ep, alpha: 0.1, beta: [1, 10]}
classification:
  classification: {dataset: wdbc, classifier: [lda, gp_ep], sizes: [20, 30], folds: 2}
