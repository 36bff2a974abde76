transformed data {
  real x = 99999999999999999999; // error: this number is too large for an int
}
// hint: Add .0 to make it a real.
