functions {
  real f(vector theta, real mu) { return normal_lpdf(1 | mu + theta, 1); }
  matrix g(int n) { return identity_matrix(n); }
}
parameters {
  real mu;
}
model {
  target += laplace_marginal(f, (mu), 1, g, (1,)); // error: the arguments for f must be a tuple, but this is a real
}
