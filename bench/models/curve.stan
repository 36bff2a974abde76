// A sigmoid dose-response curve with heavy-tailed noise.
data {
  int<lower=0> N;
  vector<lower=0>[N] dose;
  vector[N] y;
}
parameters {
  real baseline, gain;
  real<lower=0> half_dose, hill, sigma;
}
model {
  vector[N] response;
  for (n in 1:N) {
    response[n] = baseline + gain * dose[n] ^ hill / (half_dose ^ hill + dose[n] ^ hill);
  }
  baseline ~ normal(0, 5);
  gain ~ normal(0, 10);
  half_dose ~ lognormal(0, 1);
  hill ~ lognormal(0, 0.5);
  sigma ~ exponential(1);
  y ~ student_t(4, response, sigma);
}
