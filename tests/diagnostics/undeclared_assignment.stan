transformed data {
  x = 1; // error: 'x' is not declared
}
