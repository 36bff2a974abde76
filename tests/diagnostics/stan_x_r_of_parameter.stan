functions {
  real height(real x, real xc, array[] real theta, array[] real x_r, array[] int x_i) { return x; }
  real area(real top) {
    return integrate_1d(height, 0, 1, {top}, {top}, {0}); // error: argument 5 of integrate_1d must be data, but this may depend on parameters
  }
}
// hint: Mark the function's argument, as in: data real x
