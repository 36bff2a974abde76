generated quantities {
  real score = gamma_lupdf(1 | 2, 3); // error: gamma_lupdf belongs in the model block, or in a function whose name ends in _lpdf or _lpmf
}
// hint: Write gamma_lpdf here.
