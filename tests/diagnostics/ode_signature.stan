functions {
  vector f(vector y) { return y; }
}
transformed data {
  array[1] vector[1] y = ode_rk45(f, [1]', 0, {1}); // error: ode_rk45 needs f to take (real, vector) and return a vector
}
