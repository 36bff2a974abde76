// A Stan program, run unchanged on a CSV file: daily ice-cream sales against the temperature.
data {
  int<lower=1> N;
  vector[N] celsius;
  array[N] int<lower=0> sold;
}
parameters {
  real alpha;
  real beta;
  real<lower=0> phi;
}
model {
  alpha ~ normal(3, 2);
  beta ~ normal(0, 0.2);
  phi ~ gamma(2, 0.1);
  sold ~ neg_binomial_2_log(alpha + beta * (celsius - 20), phi);
}
generated quantities {
  int sold_at_30 = neg_binomial_2_log_rng(alpha + beta * 10, phi);
}
// The data beside this file are simulated; ../make_data.py has the true values.
