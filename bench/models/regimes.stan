// A hidden Markov model with K normal regimes, summed out by the forward algorithm.
data {
  int<lower=1> N, K;
  vector[N] y;
}
parameters {
  array[K] simplex[K] transition;
  ordered[K] mu;
  vector<lower=0>[K] sigma;
}
model {
  vector[K] forward;
  mu ~ normal(0, 5);
  sigma ~ lognormal(0, 1);
  for (k in 1:K) {
    transition[k] ~ dirichlet(rep_vector(2, K));
    forward[k] = normal_lpdf(y[1] | mu[k], sigma[k]) - log(K);
  }
  for (t in 2:N) {
    vector[K] previous = forward;
    for (k in 1:K) {
      vector[K] paths;
      for (j in 1:K) {
        paths[j] = previous[j] + log(transition[j, k]);
      }
      forward[k] = log_sum_exp(paths) + normal_lpdf(y[t] | mu[k], sigma[k]);
    }
  }
  target += log_sum_exp(forward);
}
