transformed data {
  int is_less = 2i < 3; // error: '<' cannot take a complex and an int
}
