parameters {
  real mu;
}
model {
  target += normal_lpdf(mu, 0, 1); // error: normal_lpdf takes a | after its first argument, as in normal_lpdf(y | ...)
}
