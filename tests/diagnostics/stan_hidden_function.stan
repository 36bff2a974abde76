functions {
  real rate(real t) { return 2 * t; }
}
parameters {
  real rate;
}
model {
  rate ~ normal(rate(1), 1); // error: the variable 'rate', on line 5, hides the function
}
