parameters {
  real mu;
}
model {
  real<lower=0> s = exp(mu); // error: a local variable has no constraints; declare it as plain real
}
