functions {
  vector gap(vector x, real top) { return x - top; }
  real root(real top) { return solve_newton(gap, [0]', top)[1]; }
  real fit(vector f, real y) { return -square(y - root(f[1])); }
  matrix prior(real s) { return [[s]]; }
}
model {
  target += laplace_marginal(fit, (2.0,), 1, prior, (1.0,)); // error: this likelihood calls solve_newton, on line 3, which has no second derivative
}
