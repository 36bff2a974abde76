transformed data {
  real x = sqrt(4i); // error: this is a complex, but 'x' needs a real here
}
