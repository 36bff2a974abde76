data {
  real<lower=0> y[10]; // error: the dimensions of an array go before its type
}
// hint: Write: array[10] real<lower=0> y
