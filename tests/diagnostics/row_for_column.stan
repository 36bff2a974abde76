transformed data {
  vector[2] v = [1, 2]; // error: this is a row_vector, but 'v' needs a vector here
}
// hint: Transpose the value, as in x'.
