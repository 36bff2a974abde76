transformed data {
  int is_less = 2i < 3; // error: Complex numbers have no order
}
