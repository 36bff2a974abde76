functions {
  real f(data real x) { return x; }
}
parameters {
  real mu;
}
model {
  target += f(mu); // error: the argument 'x' of f is marked data, but this may depend on parameters
}
