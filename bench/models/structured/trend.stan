// trend.model, non-centred.
data {
  int N;
  vector[N] y;
}
parameters {
  real<lower=0> sigma, sd_level, sd_rate;
  real first_level, first_rate;
  vector[N - 1] z_level, z_rate;
}
transformed parameters {
  vector[N] rate = cumulative_sum(append_row(first_rate, sd_rate * z_rate));
  vector[N] level = cumulative_sum(append_row(first_level, rate[1:N - 1] + sd_level * z_level));
}
model {
  sigma ~ normal(0, 2);
  sd_level ~ normal(0, 1);
  sd_rate ~ normal(0, 0.5);
  first_level ~ normal(0, 20);
  first_rate ~ normal(0, 1);
  z_level ~ std_normal();
  z_rate ~ std_normal();
  y ~ normal(level, sigma);
}
