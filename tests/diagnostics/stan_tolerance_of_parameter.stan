functions {
  real fit(vector f, real y) { return -square(y - f[1]); }
  matrix prior(real s) { return [[s]]; }
}
model {
  real tiny = 1e-8;
  target += laplace_marginal_tol(fit, (2.0,), 1, prior, (1.0,),
                                 ([0]', tiny, 99, 1, 9, 1)); // error: the tolerance must be data, but this may depend on parameters
}
