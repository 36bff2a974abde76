parameters {
  real mu;
}
model {
  increment_log_prob(-mu^2); // error: there is no function 'increment_log_prob'
}
// hint: Write: target += ...;
