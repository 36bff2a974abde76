functions {
  real fit(data vector f, real y) { return -square(y - f[1]); }
  matrix prior(real s) { return [[s]]; }
}
model {
  target += laplace_marginal(fit, (2.0,), 1, prior, (1.0,)); // error: the first argument of fit is latent, so it cannot be marked data
}
