model {
  target += 2i; // error: a complex cannot be added to target
}
