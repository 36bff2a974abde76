parameters {
  vector b; // error: this type needs its sizes, as in vector[N] or matrix[N, K]
}
