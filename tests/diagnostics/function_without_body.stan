functions {
  real unused(real x);
  real used(real x); // error: used is declared but has no body
}
model {
  target += used(1);
}
