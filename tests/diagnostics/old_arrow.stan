transformed data {
  real x;
  x <- 1; // error: an assignment is written with =, not <-
}
