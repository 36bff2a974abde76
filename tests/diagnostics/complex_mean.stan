transformed data {
  real x = mean([1, 2i]); // error: mean cannot take (complex_row_vector)
}
