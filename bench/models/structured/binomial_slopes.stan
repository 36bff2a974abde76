// binomial_slopes.model, non-centred.
data {
  int N;
  array[N] int<lower=1> batch;
  vector[N] dose;
  array[N] int sown, y;
}
transformed data {
  int J = max(batch);
}
parameters {
  real typical, slope;
  vector<lower=0>[2] spread;
  cholesky_factor_corr[2] L;
  matrix[2, J] z;
}
model {
  matrix[2, J] own = diag_pre_multiply(spread, L) * z;
  [typical, slope] ~ normal(0, 3);
  spread ~ normal(0, 2);
  L ~ lkj_corr_cholesky(2);
  to_vector(z) ~ std_normal();
  for (n in 1:N)
    y[n] ~ binomial_logit(sown[n], typical + own[1, batch[n]] + (slope + own[2, batch[n]]) * dose[n]);
}
