parameters {
  real mu;
}
model {
  mu ~ normal_lpdf(0, 1); // error: after ~, a distribution's name has no suffix; write 'normal'
}
