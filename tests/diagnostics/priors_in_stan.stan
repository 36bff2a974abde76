priors { // error: a .stan file has no priors block
  mu ~ normal(0, 1);
}
// hint: Name the file .model to use it.
