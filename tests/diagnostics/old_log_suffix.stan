parameters {
  real mu;
}
model {
  target += normal_log(mu, 0, 1); // error: there is no function 'normal_log'
}
// hint: Write normal_lpdf(y | ...).
