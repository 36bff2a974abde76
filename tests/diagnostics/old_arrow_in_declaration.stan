transformed data {
  real x <- 1; // error: an assignment is written with =, not <-
}
