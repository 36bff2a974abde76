model {
  real prior_lupdf = 0; // error: only a density's name may end in _lupdf or _lupmf
}
