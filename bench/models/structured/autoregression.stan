// autoregression.model, non-centred.
data {
  int N;
  vector[N] x, y;
}
parameters {
  real typical, slope;
  real<lower=-1, upper=1> keep;
  real<lower=0> step, sigma;
  vector[N] z;
}
transformed parameters {
  vector[N] state;
  state[1] = step * z[1] / sqrt(1 - square(keep));
  for (t in 2:N)
    state[t] = keep * state[t - 1] + step * z[t];
}
model {
  typical ~ normal(0, 10);
  slope ~ normal(0, 5);
  [step, sigma] ~ normal(0, 2);
  z ~ std_normal();
  y ~ normal(typical + slope * x + state, sigma);
}
