parameters {
  complex<lower=0> z; // error: a complex type has no bounds, offset or multiplier
}
