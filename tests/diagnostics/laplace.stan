parameters {
  real mu;
}
model {
  target += laplace_marginal(f, (1,), g, (1,)); // error: laplace_marginal is not implemented: mcmcc has no embedded Laplace approximations
}
