studies:
  learning_curves:
    least: {kernel: rbf, noise_variance: 1, n: 5}
    defaults:
      lengthscale: [1.0]
      seed: [0]
      draws: 100
      dimension: [1]
    allowed:
      kernel:
      - rbf
      - bessel1
      - bessel2
      - bessel99
      - [rbf, bessel1]
      lengthscale:
      - 0.001
      - 1000000.0
      - [0.001, 1000000.0]
      lengthscale_factors:
      - 0.001
      - 1000000.0
      - [1, 2]
      dimension:
      - 1
      - 1000
      - [1, 1000]
      noise_variance:
      - 1.0e-10
      - 1000000000000.0
      - [1.0e-10, 1000000000000.0]
      seed:
      - 0
      - 9223372036854775807
      - [0, 9223372036854775807]
      n: [1]
      sizes:
      - 1
      - [2, 5]
      inputs:
      - points.csv
      - {path: points.csv, ignore: note, decimal: .}
      - {mean: 1, cov: 2}
      - mean: [0, 1]
        cov: [1, 2]
      - cov:
        - [2, 1]
        - [1, 2]
      - {low: 0, high: 1}
      - low: [0, 0]
        high: [1, 2]
      training_inputs:
      - points.csv
      - {path: points.csv, ignore: note, decimal: .}
      - {mean: 1, cov: 2}
      - mean: [0, 1]
        cov: [1, 2]
      - cov:
        - [2, 1]
        - [1, 2]
      - {low: 0, high: 1}
      - low: [0, 0]
        high: [1, 2]
      - {autocorrelation: -0.9}
      - {latin_hypercube: true}
      draws: [1, 100000]
      target: [later, A_1]
  designs:
    least: {kernel: rbf, noise_variance: 1, n: 5, design: even}
    defaults:
      lengthscale: [1.0]
      seed: [0]
      draws: 10
      dimension: [1]
    allowed:
      kernel:
      - rbf
      - bessel1
      - bessel2
      - bessel99
      - [rbf, bessel1]
      lengthscale:
      - 0.001
      - 1000000.0
      - [0.001, 1000000.0]
      dimension:
      - 1
      - 1000
      - [1, 1000]
      noise_variance:
      - 1.0e-10
      - 1000000000000.0
      - [1.0e-10, 1000000000000.0]
      design:
      - random
      - even
      - clustered
      - repeated
      - [random, even]
      seed:
      - 0
      - 9223372036854775807
      - [0, 9223372036854775807]
      n: [1]
      sizes:
      - 1
      - [2, 5]
      draws: [1]
      target: [later, A_1]
  orthant:
    least: {problem: identity, dimension: 2, estimator: ep, samples: 100}
    defaults:
      seed: [0]
      trials: 100
    allowed:
      problem:
      - identity
      - equicorrelated
      - one_factor
      - alternating
      - random_walk
      - up_down
      - markov_probit
      - [identity, equicorrelated]
      dimension:
      - 1
      - 5000
      - [1, 5000]
      estimator:
      - monte_carlo
      - integ
      - auto
      - smc
      - tilting
      - genz
      - ep
      - joe
      - series
      - [monte_carlo, integ]
      samples:
      - 1
      - 1000000000
      - [1, 1000000000]
      seed:
      - 0
      - 9223372036854775807
      - [0, 9223372036854775807]
      trials: [1, 100000]
      target: [later, A_1]
  classification:
    least: {dataset: crabs, classifier: lda}
    defaults:
      fit_intercept: true
      seed: [0]
      folds: 10
    allowed:
      dataset:
      - appendicitis
      - birthwt
      - bupa
      - cm1
      - cowles
      - crabs
      - german
      - haberman
      - hepatitis
      - ionosphere
      - mammographic
      - mroz
      - oj
      - pc1
      - penguins
      - pima
      - saheart
      - spectf
      - swisslabor
      - titanic
      - wdbc
      - wisconsin
      - [appendicitis, birthwt]
      files:
      - mine:
          path: rows.csv
          target: y
          ignore: [note]
          decimal: .
      classifier:
      - gp
      - gp_ep
      - gp_laplace
      - gp_joe
      - logistic
      - lda
      - qda
      - naive_bayes
      - knn
      - svm
      - tree
      - random_forest
      - extra_trees
      - gradient_boosting
      - mlp
      - [gp, gp_ep]
      fit_intercept: [true, false, 'yes', 'no']
      seed:
      - 0
      - 9223372036854775807
      - [0, 9223372036854775807]
      folds: [2, 100]
      target: [later, A_1]
  ground_truth:
    least: {dimension: 30, estimator: ep, samples: 64}
    defaults:
      seed: [0]
      trials: 100
    allowed:
      dimension:
      - 30
      - 5000
      - [30, 5000]
      estimator:
      - auto
      - smc
      - integ
      - mcmc
      - ep
      - laplace
      - joe
      - [auto, smc]
      samples:
      - 64
      - 10000000
      - [64, 10000000]
      seed:
      - 0
      - 9223372036854775807
      - [0, 9223372036854775807]
      trials: [1, 100000]
      target: [later, A_1]
  evidence:
    least: {dataset: crabs, estimator: ep, alpha: 1, beta: 1}
    defaults:
      seed: [0]
      trials: 1
    allowed:
      dataset:
      - appendicitis
      - birthwt
      - bupa
      - cm1
      - cowles
      - crabs
      - german
      - haberman
      - hepatitis
      - ionosphere
      - mammographic
      - mroz
      - oj
      - pc1
      - penguins
      - pima
      - saheart
      - spectf
      - swisslabor
      - titanic
      - wdbc
      - wisconsin
      - [appendicitis, birthwt]
      files:
      - mine:
          path: rows.csv
          target: y
          ignore: [note]
          decimal: .
      estimator:
      - auto
      - smc
      - ep
      - laplace
      - joe
      - [auto, smc]
      alpha:
      - 1.0e-09
      - 1000000000.0
      - [1.0e-09, 1000000000.0]
      beta:
      - 1.0e-09
      - 1000000000.0
      - [1.0e-09, 1000000000.0]
      seed:
      - 0
      - 9223372036854775807
      - [0, 9223372036854775807]
      trials: [1, 100000]
      target: [later, A_1]
dask:
- given: {scheduler: local}
  read: {scheduler: local, timeout: 60, scheduler_file: null, tls: null, jobqueue: null}
- given: {scheduler: 'tcp://127.0.0.1:8786'}
  read: {scheduler: 'tcp://127.0.0.1:8786', timeout: 60, scheduler_file: null, tls: null, jobqueue: null}
- given: {scheduler: '127.0.0.1:8786'}
  read: {scheduler: '127.0.0.1:8786', timeout: 60, scheduler_file: null, tls: null, jobqueue: null}
- given: {timeout: 1}
  read: {scheduler: local, timeout: 1.0, scheduler_file: null, tls: null, jobqueue: null}
- given: {scheduler_file: s.json}
  read: {scheduler: local, timeout: 60, scheduler_file: s.json, tls: null, jobqueue: null}
- given:
    scheduler: tls://127.0.0.1:8786
    tls: {ca_file: key.pem, cert: key.pem, key: key.pem}
  read:
    scheduler: tls://127.0.0.1:8786
    timeout: 60
    scheduler_file: null
    tls: {ca_file: key.pem, cert: key.pem, key: key.pem}
    jobqueue: null
- given:
    scheduler_file: s.json
    tls: {ca_file: key.pem, cert: key.pem}
  read:
    scheduler: local
    timeout: 60
    scheduler_file: s.json
    tls: {ca_file: key.pem, cert: key.pem}
    jobqueue: null
- given:
    jobqueue: {interface: lo, jobs: 1, cores: 1, memory: 1GB, walltime: '1:00', system: slurm}
  read:
    scheduler: local
    timeout: 60
    scheduler_file: null
    tls: null
    jobqueue: {system: slurm, wait: 3600, interface: lo, jobs: 1, cores: 1, memory: 1GB, walltime: '1:00'}
- given:
    jobqueue: {interface: lo, jobs: 1, cores: 1, memory: 1GB, walltime: '1:00', system: pbs}
  read:
    scheduler: local
    timeout: 60
    scheduler_file: null
    tls: null
    jobqueue: {system: pbs, wait: 3600, interface: lo, jobs: 1, cores: 1, memory: 1GB, walltime: '1:00'}
- given:
    jobqueue: {interface: lo, jobs: 1, cores: 1, memory: 1GB, walltime: '1:00', system: sge}
  read:
    scheduler: local
    timeout: 60
    scheduler_file: null
    tls: null
    jobqueue: {system: sge, wait: 3600, interface: lo, jobs: 1, cores: 1, memory: 1GB, walltime: '1:00'}
- given:
    jobqueue: {interface: lo, jobs: 1, cores: 1, memory: 1GB, walltime: '1:00', system: lsf}
  read:
    scheduler: local
    timeout: 60
    scheduler_file: null
    tls: null
    jobqueue: {system: lsf, wait: 3600, interface: lo, jobs: 1, cores: 1, memory: 1GB, walltime: '1:00'}
- given:
    jobqueue: {interface: lo, jobs: 1, cores: 1, memory: 1GB, walltime: '1:00'}
  read:
    scheduler: local
    timeout: 60
    scheduler_file: null
    tls: null
    jobqueue: {system: slurm, wait: 3600, interface: lo, jobs: 1, cores: 1, memory: 1GB, walltime: '1:00'}
- given:
    jobqueue:
      interface: lo
      jobs: 1000
      cores: 1000
      memory: 1.5 GiB
      walltime: 1-02:00:00
      queue: a,b
      account: x@y
      python: /opt/python
      prologue: [a, b]
      directives: --exclusive
      wait: 1
  read:
    scheduler: local
    timeout: 60
    scheduler_file: null
    tls: null
    jobqueue:
      system: slurm
      wait: 1.0
      interface: lo
      jobs: 1000
      cores: 1000
      memory: 1.5 GiB
      walltime: 1-02:00:00
      queue: a,b
      account: x@y
      python: /opt/python
      prologue: [a, b]
      directives: [--exclusive]
configs:
  config.yaml:
    learning_curves/figure1:
      target: null
      cells: 2
      settings:
        lengthscale: [0.1]
        seed: [0]
        draws: 100
        kernel: [rbf]
        dimension: [1]
        noise_variance: [0.1, 1.0]
        n: 1000
    learning_curves/figure2:
      target: null
      cells: 2
      settings:
        lengthscale: [1.0]
        seed: [0]
        draws: 100
        kernel: [rbf]
        dimension: [2, 5]
        noise_variance: [1.0]
        n: 1000
    learning_curves/full_grid:
      target: null
      cells: 36
      settings:
        lengthscale: [1.0]
        seed: [0]
        draws: 100
        kernel: [bessel1, bessel2, bessel3, rbf]
        dimension: [1, 2, 5]
        noise_variance: [0.01, 0.1, 1.0]
        n: 1000
    learning_curves/narrow_training:
      target: null
      cells: 2
      settings:
        lengthscale: [1.0]
        seed: [0]
        draws: 100
        kernel: [bessel2, rbf]
        noise_variance: [0.1]
        n: 300
        sizes: [1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300]
        training_inputs: {mean: 0.5, cov: 0.25}
        dimension: [1]
    learning_curves/wide_training:
      target: null
      cells: 2
      settings:
        lengthscale: [1.0]
        seed: [0]
        draws: 100
        kernel: [bessel2, rbf]
        noise_variance: [0.1]
        n: 300
        sizes: [1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300]
        training_inputs: {low: -5.0, high: 5.0}
        dimension: [1]
    learning_curves/autoregressive:
      target: null
      cells: 2
      settings:
        lengthscale: [1.0]
        seed: [0]
        draws: 100
        kernel: [bessel2, rbf]
        noise_variance: [0.1]
        n: 300
        sizes: [1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300]
        training_inputs: {autocorrelation: 0.9}
        dimension: [1]
    learning_curves/latin_hypercube:
      target: null
      cells: 2
      settings:
        lengthscale: [1.0]
        seed: [0]
        draws: 100
        kernel: [bessel2, rbf]
        noise_variance: [0.1]
        n: 300
        sizes: [1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300]
        training_inputs: {latin_hypercube: true}
        dimension: [1]
    learning_curves/million:
      target: million
      cells: 2
      settings:
        lengthscale: [0.1]
        seed: [0]
        draws: 30
        kernel: [rbf]
        noise_variance: [0.1, 1.0]
        n: 1000000
        sizes: [1, 2, 3, 5, 10, 20, 30, 50, 100, 150, 200, 300, 500, 700, 1000, 2000, 3000, 5000, 10000, 20000,
          30000, 50000, 70000, 100000, 150000, 200000, 300000, 500000, 700000, 1000000]
        dimension: [1]
    designs/fixed:
      target: null
      cells: 8
      settings:
        lengthscale: [0.5]
        seed: [0]
        draws: 5
        kernel: [bessel2, rbf]
        noise_variance: [0.1]
        design: [random, even, clustered, repeated]
        n: 200
        dimension: [1]
    orthant/mse_samples:
      target: null
      cells: 24
      settings:
        seed: [0]
        trials: 100
        problem: [equicorrelated, markov_probit, alternating]
        dimension: [20]
        estimator: [monte_carlo, integ]
        samples: [100, 1000, 10000, 100000]
    orthant/mse_dimension:
      target: null
      cells: 36
      settings:
        seed: [0]
        trials: 100
        problem: [identity, equicorrelated, up_down]
        dimension: [3, 10, 30, 100, 300, 1000]
        estimator: [monte_carlo, integ]
        samples: [1000]
    orthant/example_20:
      target: null
      cells: 2
      settings:
        seed: [0]
        trials: 100
        problem: [alternating]
        dimension: [20]
        estimator: [monte_carlo, integ]
        samples: [100000]
    orthant/identity_100:
      target: null
      cells: 2
      settings:
        seed: [0]
        trials: 100
        problem: [identity]
        dimension: [100]
        estimator: [monte_carlo, integ]
        samples: [100000]
    orthant/estimators:
      target: estimators
      cells: 162
      settings:
        seed: [0]
        trials: 100
        problem: [equicorrelated, random_walk, one_factor, alternating, up_down, markov_probit]
        dimension: [100]
        estimator: [monte_carlo, integ, genz, tilting, smc, auto, ep, joe, series]
        samples: [1024, 4096, 16384]
    classification/kuss_rasmussen:
      target: classifier
      cells: 12
      settings:
        fit_intercept: false
        seed: [0]
        folds: 10
        dataset: [ionosphere, wisconsin, pima, crabs]
        classifier: [gp_laplace, gp_ep, gp]
    classification/comparison:
      target: comparison
      cells: 264
      settings:
        fit_intercept: true
        seed: [0]
        folds: 5
        dataset: [appendicitis, birthwt, bupa, cm1, cowles, crabs, german, haberman, hepatitis, ionosphere, mammographic,
          mroz, oj, pc1, penguins, pima, saheart, spectf, swisslabor, titanic, wdbc, wisconsin]
        classifier: [gp, logistic, lda, qda, naive_bayes, knn, svm, tree, random_forest, extra_trees, gradient_boosting,
          mlp]
    ground_truth/markov_probit:
      target: classifier
      cells: 21
      settings:
        seed: [0]
        trials: 20
        dimension: [200]
        estimator: [integ, auto, smc, ep, joe, mcmc, laplace]
        samples: [1024, 8192, 65536]
    evidence/crabs:
      target: classifier
      cells: 30
      settings:
        seed: [0]
        trials: 1
        dataset: [crabs]
        estimator: [auto, ep, laplace]
        alpha: [0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0]
        beta: [0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0, 3000.0, 10000.0, 30000.0, 100000.0, 300000.0,
          1000000.0]
  quick.yaml:
    learning_curves/figure1:
      target: null
      cells: 2
      settings:
        lengthscale: [0.1]
        seed: [0]
        draws: 10
        kernel: [rbf]
        noise_variance: [0.1, 1.0]
        n: 100
        dimension: [1]
    learning_curves/figure2:
      target: null
      cells: 2
      settings:
        lengthscale: [1.0]
        seed: [0]
        draws: 10
        kernel: [rbf]
        dimension: [2, 5]
        noise_variance: [1.0]
        n: 100
    learning_curves/full_grid:
      target: null
      cells: 8
      settings:
        lengthscale: [1.0]
        seed: [0]
        draws: 10
        kernel: [bessel2, rbf]
        dimension: [1, 2]
        noise_variance: [0.1, 1.0]
        n: 100
    learning_curves/million:
      target: null
      cells: 1
      settings:
        lengthscale: [1.0]
        seed: [0]
        draws: 4
        kernel: [rbf]
        noise_variance: [1.0]
        n: 3000
        sizes: [1, 30, 300, 3000]
        dimension: [1]
    learning_curves/narrow_training:
      target: null
      cells: 1
      settings:
        lengthscale: [1.0]
        seed: [0]
        draws: 10
        kernel: [rbf]
        noise_variance: [0.1]
        n: 20
        training_inputs: {cov: 0.25}
        dimension: [1]
    learning_curves/wide_training:
      target: null
      cells: 1
      settings:
        lengthscale: [1.0]
        seed: [0]
        draws: 10
        kernel: [rbf]
        noise_variance: [0.1]
        n: 20
        training_inputs: {low: -5.0, high: 5.0}
        dimension: [1]
    learning_curves/autoregressive:
      target: null
      cells: 1
      settings:
        lengthscale: [1.0]
        seed: [0]
        draws: 10
        kernel: [rbf]
        noise_variance: [0.1]
        n: 20
        training_inputs: {autocorrelation: 0.9}
        dimension: [1]
    learning_curves/latin_hypercube:
      target: null
      cells: 1
      settings:
        lengthscale: [1.0]
        seed: [0]
        draws: 10
        kernel: [rbf]
        noise_variance: [0.1]
        n: 20
        training_inputs: {latin_hypercube: true}
        dimension: [1]
    designs/fixed:
      target: null
      cells: 2
      settings:
        lengthscale: [1.0]
        seed: [0]
        draws: 2
        kernel: [rbf]
        noise_variance: [0.1]
        design: [random, repeated]
        n: 20
        dimension: [1]
    orthant/mse_samples:
      target: null
      cells: 8
      settings:
        seed: [0]
        trials: 10
        problem: [equicorrelated, alternating]
        dimension: [20]
        estimator: [monte_carlo, integ]
        samples: [100, 1000]
    orthant/mse_dimension:
      target: null
      cells: 6
      settings:
        seed: [0]
        trials: 10
        problem: [identity]
        dimension: [3, 10, 30]
        estimator: [monte_carlo, integ]
        samples: [1000]
    orthant/example_20:
      target: null
      cells: 2
      settings:
        seed: [0]
        trials: 10
        problem: [alternating]
        dimension: [20]
        estimator: [monte_carlo, integ]
        samples: [1000]
    orthant/identity_100:
      target: null
      cells: 2
      settings:
        seed: [0]
        trials: 10
        problem: [identity]
        dimension: [100]
        estimator: [monte_carlo, integ]
        samples: [1000]
    orthant/estimators:
      target: null
      cells: 4
      settings:
        seed: [0]
        trials: 10
        problem: [random_walk]
        dimension: [10]
        estimator: [integ, auto, ep, series]
        samples: [1024]
    classification/comparison:
      target: null
      cells: 3
      settings:
        fit_intercept: true
        seed: [0]
        folds: 2
        dataset: [wdbc]
        classifier: [gp_ep, lda, naive_bayes]
    classification/kuss_rasmussen:
      target: null
      cells: 1
      settings:
        fit_intercept: true
        seed: [0]
        folds: 2
        dataset: [wdbc]
        classifier: [gp_ep]
    ground_truth/markov_probit:
      target: null
      cells: 2
      settings:
        seed: [0]
        trials: 2
        dimension: [30]
        estimator: [auto, ep]
        samples: [512]
    evidence/wdbc:
      target: null
      cells: 2
      settings:
        seed: [0]
        trials: 1
        dataset: [wdbc]
        estimator: [ep]
        alpha: [0.01, 0.1]
        beta: [1.0, 10.0]
