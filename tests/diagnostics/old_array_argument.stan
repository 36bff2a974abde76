functions {
  real total(real[] x) { return sum(x); } // error: the dimensions of an array go before its type
}
// hint: Write: array[] real
