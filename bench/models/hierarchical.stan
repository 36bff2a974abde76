data {
  int<lower=0> N, J;
  array[N] int<lower=1, upper=J> group;
  vector[N] x, y;
}
parameters {
  real mu, beta;
  real<lower=0> tau, sigma;
  vector[J] alpha;
}
model {
  mu ~ normal(0, 5);
  beta ~ normal(0, 5);
  tau ~ normal(0, 5);
  sigma ~ normal(0, 5);
  alpha ~ normal(mu, tau);
  y ~ normal(alpha[group] + beta * x, sigma);
}
