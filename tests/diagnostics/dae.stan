functions {
  vector f(real t, vector y, vector rate) { return rate + y; }
}
parameters {
  real start;
}
model {
  target += dae(f, [1]', [-1]', start, {1})[1]; // error: the times of dae must be data, but this may depend on parameters
}
