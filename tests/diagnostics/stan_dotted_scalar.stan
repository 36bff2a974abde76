model {
  real scale = 2;
  scale ./= 3; // error: ./= is for vectors and matrices
}
// hint: Write /= here.
