transformed data {
  real x;
  int x; // error: 'x' is already declared, on line 2
}
