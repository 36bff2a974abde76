functions {
  real f(real a, int b) { return a; }
  real f(int a, real b) { return b; }
}
transformed data {
  real x = f(1, 1); // error: two definitions of f fit (int, int) equally well
}
