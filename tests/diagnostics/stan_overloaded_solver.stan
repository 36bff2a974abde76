functions {
  real ode_bdf(real t) { return t; } // error: Stan's ode_bdf cannot be overloaded
}
// hint: Give this function another name.
