functions {
  real half(data real v);
  real half(real v) { return v / 2; } // error: 'v' must be marked data both here and on line 2, or in neither place
}
