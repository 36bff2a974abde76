functions {
  real part_lpmf(array[] int k, int first, int last) { return poisson_lupmf(k | 2); }
}
transformed data {
  real total = reduce_sum(part_lupmf, {1, 2}, 1); // error: part_lupmf belongs in the model block, or in a function whose name ends in _lpdf or _lpmf
}
