parameters {
  real mu;
}
model {
  normal_lpdf(mu | 0, 1); // error: the value of normal_lpdf is not used
}
// hint: To add it to the density, put 'target +=' before it.
