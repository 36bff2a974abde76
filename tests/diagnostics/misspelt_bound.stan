parameters {
  real<lowr=0> s; // error: expected lower, upper, offset or multiplier, but found 'lowr'
}
