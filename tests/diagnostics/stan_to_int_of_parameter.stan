parameters {
  real day;
}
model {
  int week = to_int(day / 7); // error: argument 1 of to_int must be data, but this may depend on parameters
}
