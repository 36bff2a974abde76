transformed data {
  real r = get_real(2); // error: get_real is not implemented: mcmcc has no complex numbers
}
