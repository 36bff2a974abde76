parameters {
  real mu;
}
model {
  target += normal_ccdf_log(mu, 0, 1); // error: there is no function 'normal_ccdf_log'
}
// hint: Write normal_lccdf(y | ...).
