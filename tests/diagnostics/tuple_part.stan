transformed data {
  tuple(real, int) t = (1, 2);
  real x = t.3; // error: the parts of this tuple are numbered 1 to 2
}
