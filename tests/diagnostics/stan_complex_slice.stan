functions {
  real power(array[] complex z, int first, int last) { return norm(z[1]); }
}
model {
  target += reduce_sum(power, {1i, 2i}, 1); // error: reduce_sum cannot slice complex numbers
}
