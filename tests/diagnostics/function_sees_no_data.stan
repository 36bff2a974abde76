functions {
  real f(real x) { return x * N; } // error: a function cannot see 'N'
}
data {
  int N;
}
// hint: Pass it in as an argument.
