// A choice among C options, with the first as the baseline.
data {
  int<lower=0> N, K;
  int<lower=2> C;
  matrix[N, K] X;
  array[N] int<lower=1, upper=C> y;
}
parameters {
  vector[C - 1] alpha;
  matrix[K, C - 1] beta;
}
model {
  matrix[N, C - 1] utility = X * beta;
  alpha ~ normal(0, 5);
  to_vector(beta) ~ normal(0, 2);
  for (n in 1:N) {
    y[n] ~ categorical_logit(append_row(0, alpha + utility[n]'));
  }
}
