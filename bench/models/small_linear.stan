data {
  int<lower=0> N;
  vector[N] x;
  vector[N] z;
}
parameters {
  real alpha, beta;
  real<lower=0> sigma;
}
model {
  alpha ~ normal(0, 5);
  beta ~ normal(0, 5);
  sigma ~ exponential(1);
  z ~ normal(alpha + beta * x, sigma);
}
