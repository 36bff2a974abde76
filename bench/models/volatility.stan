// Stochastic volatility: the log variance of the returns is an AR(1) process.
data {
  int<lower=1> N;
  vector[N] y;
}
parameters {
  real level;
  real<lower=-1, upper=1> persistence;
  real<lower=0> sigma;
  vector[N] shock;
}
transformed parameters {
  vector[N] h;
  h[1] = level + sigma * shock[1] / sqrt(1 - square(persistence));
  for (t in 2:N) {
    h[t] = level + persistence * (h[t - 1] - level) + sigma * shock[t];
  }
}
model {
  level ~ normal(0, 5);
  persistence ~ normal(0.8, 0.3);
  sigma ~ normal(0, 1);
  shock ~ std_normal();
  y ~ normal(0, exp(h / 2));
}
