// Beta regression, by mean and precision.
data {
  int<lower=0> N, K;
  matrix[N, K] X;
  vector<lower=0, upper=1>[N] y;
}
parameters {
  real alpha;
  vector[K] beta;
  real<lower=0> phi;
}
model {
  vector[N] mu = inv_logit(alpha + X * beta);
  alpha ~ normal(0, 2.5);
  beta ~ normal(0, 1);
  phi ~ exponential(0.1);
  y ~ beta(mu * phi, (1 - mu) * phi);
}
