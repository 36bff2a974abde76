transformed data {
  real vector; // error: 'vector' is a reserved word, so it cannot be a name
}
