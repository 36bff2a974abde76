// The posterior of logistic.stan, for threads. The rows are cut into shards once, so that no
// gradient copies them and each shard stays in the cache. N must be a multiple of 1,000.
functions {
  real part(array[] int shards, int first, int last, array[] matrix X, array[,] int y, real alpha,
            vector beta) {
    real total = 0;
    for (s in shards) total += bernoulli_logit_glm_lpmf(y[s] | X[s], alpha, beta);
    return total;
  }
}
data {
  int<lower=0> N, K;
  matrix[N, K] X;
  array[N] int<lower=0, upper=1> y;
}
transformed data {
  int M = 1000, S = N %/% M;
  array[S] int shards = linspaced_int_array(S, 1, S);
  array[S] matrix[M, K] shard_X;
  array[S, M] int shard_y;
  for (s in 1:S) {
    shard_X[s] = X[(s - 1) * M + 1:s * M];
    shard_y[s] = y[(s - 1) * M + 1:s * M];
  }
}
parameters {
  real alpha;
  vector[K] beta;
}
model {
  alpha ~ normal(0, 5);
  beta ~ normal(0, 5);
  target += reduce_sum(part, shards, 1, shard_X, shard_y, alpha, beta);
}
