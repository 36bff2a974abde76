transformed data {
  vector[2] v;
  v[1, 1] = 0; // error: 'v' is a vector, so it takes at most 1 index, not 2
}
